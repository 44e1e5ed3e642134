"""What a host can do with no credential, and with its own. The broker is the one that these tests started."""

import asyncio
import getpass
import os
from contextlib import closing

import pytest
from msgspec.structs import replace
from support import until
from support.world import World

from qyard.client.connection import Connection
from qyard.home import Home
from qyard.link.broker import Broker, BrokerError
from qyard.link.credential import read_credential, subject_from, subject_to
from qyard.link.uplink import Uplink
from qyard.model import errors
from qyard.model.effects import Account
from qyard.model.errors import PbsError
from qyard.model.messages import Ended, Hello, Inventory
from qyard.rules.cluster import moms
from qyard.store.database import StoreError
from qyard.store.postgres import Postgres

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root's cluster has more than one user")


async def enter(credential):
    await (await Broker.connect(credential)).close()


def test_without_its_credential_a_host_is_not_let_in(site):
    own = site["n1"].credential
    asyncio.run(enter(own))
    for wrong in (replace(own, password=""), replace(own, password="0" * 64), replace(own, host="n2")):
        with pytest.raises(BrokerError, match="Authorization"):
            asyncio.run(enter(wrong))


def test_a_host_does_not_talk_to_a_broker_that_its_authority_has_not_signed(site):
    with pytest.raises(BrokerError, match="CERTIFICATE_VERIFY_FAILED"):
        asyncio.run(enter(replace(site["n1"].credential, authority="")))


def test_a_host_can_neither_speak_for_another_nor_hear_it(site):
    subjects = [subject_from("n2", "compute"), subject_from("n1", "head"), subject_to("n2"), "all"]

    async def scenario():
        head, host = await Broker.connect(site.head.credential), await Broker.connect(site["n1"].credential)
        seen_by_head, seen_by_host = [], []
        for subject in ("from.*.*", "all"):
            await head.subscribe(subject, lambda subject, data: data == b"?" and seen_by_head.append(subject))
        victim = await Broker.connect(site["n2"].credential)
        await victim.subscribe("to.n2", lambda subject, data: data == b"?" and seen_by_head.append(subject))
        for subject in (">", "to.*", "to.n2", "from.*.*", "from.n2.compute"):
            await host.subscribe(subject, lambda subject, data: seen_by_host.append(subject))
        assert await head.answers(30) and await victim.answers(30)
        for subject in [*subjects, subject_from("n1", "compute")]:
            host.publish(subject, b"?")
        assert await host.answers(30)
        await asyncio.to_thread(site["n2"].out, "qstat", "-B")
        for broker in (head, victim, host):
            assert await broker.answers(30)
            await broker.close()
        return seen_by_head, set(seen_by_host) - {"to.n1", "all"}

    assert asyncio.run(scenario()) == (["from.n1.compute"], set())


class Pretender:
    """A MoM that gives another host's name."""

    def __init__(self, vnodes):
        self.vnodes = vnodes
        self.welcomed = asyncio.Event()

    def opened(self, session):
        session.send(Hello("n2", Inventory(self.vnodes, {"a\0b": ("long", ""), "c": ("colour", "")}), []))

    def received(self, session, messages):
        self.welcomed.set()

    def closed(self, session):
        pass


def pretend(site, name, role, vnodes, patience):
    site.head.out("qyard", "cluster", "add", *role, "--output", site.folder, name)

    async def scenario():
        uplink = Uplink(read_credential(site.folder / f"{name}.qyard"), 0, lambda term, linked: None)
        mom = Pretender(vnodes)
        tasks = [asyncio.create_task(work) for work in (uplink.run(), uplink.stay_linked(mom))]
        try:
            await asyncio.wait_for(mom.welcomed.wait(), patience)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    asyncio.run(scenario())


def test_a_mom_is_the_host_of_its_credential_whatever_it_says(site):
    vnodes = {"n2": {"resources_available.ncpus": "99"}, "n4": {"resources_available.host": "n2", "pcpus": "1"}}
    pretend(site, "odd.example", [], vnodes, 30)
    shown = site.head.out("pbsnodes", "-v", "n4")
    assert "Mom = odd.example" in shown and "host = odd.example" in shown
    assert "Mom = n4" in site.add("n4").head.out("pbsnodes", "-v", "n4")
    assert site.head.read("server_logs").count("Leading on") == 1
    shown = site.head.out("pbsnodes", "-v", "n2")
    assert "Mom = n2" in shown and "state = free" in shown and "= 99" not in shown


def test_a_mom_cannot_add_lines_to_the_accounting_log():
    world = World()
    job = world.submit()
    world.settle()
    moms.take_report(world.state, "n1", Ended(job, world.job(job).run_number, 0, {"a\n;E;": "b\n;E;"}))
    (record,) = [effect for effect in world.state.effects if type(effect) is Account]
    assert "resources_used.a" in record.text and not set(record.text) & set("\n;")


def test_a_login_host_cannot_offer_vnodes(site):
    with pytest.raises(TimeoutError):
        pretend(site, "desk", ["--login"], {"desk": {}}, 1)
    assert site.head.run("pbsnodes", "-v", "desk").returncode


def test_manager_rights_count_only_from_the_hosts_listed(site):
    change, me = ("qmgr", "-c", "set server comment = x"), getpass.getuser()
    assert [site[name].run(*change).returncode != 0 for name in ("svr", "login", "n1")] == [False, True, True]
    site.head.qmgr(f"set server managers = {me}@login")
    assert [site[name].run(*change).returncode != 0 for name in ("svr", "login", "n1")] == [False, False, True]
    site.head.qmgr("unset server managers")


def test_only_a_head_vouches_for_other_hosts(site):
    connection = Connection(home=Home(site["n1"].env["PBS_CONF_FILE"]))
    with pytest.raises(PbsError) as refusal:
        connection.request("as", options={"user": getpass.getuser(), "host": "svr"})
    assert refusal.value.code == errors.PERM


@needs_root
def test_root_on_another_host_can_neither_submit_nor_change_roots_jobs(site):
    site.head.qmgr("unset server acl_roots")
    job = site.head.qsub("-h")
    for words in (["qsub"], ["qalter", "-v", "LD_PRELOAD=x", job], ["qrls", job], ["qdel", job]):
        assert site["n1"].run(*words, stdin="true").returncode, words
    site.head.qmgr("set server acl_roots = root")
    site["n1"].out("qdel", job)


def test_a_removed_host_is_cut_off_and_its_old_credential_stays_dead(site):
    site.add("n3")
    old, term = site["n3"].credential, site["n1"].read("mom_logs").count("Hello from server")
    tokens = [site[name].out("qyard", "token") for name in ("n3", "n1")]
    site.head.out("qyard", "cluster", "remove", "n3")
    assert site.head.run("qyard", "token", "--revoke", "@n2").returncode == 0
    assert site["n1"].run("qyard", "token", "--revoke", "@n1").returncode != 0
    with closing(Connection(home=Home(site.head.env["PBS_CONF_FILE"]))) as connection:
        with pytest.raises(PbsError, match="revoked"):
            connection.request("bearer", [], {"token": tokens[0]})
        assert connection.request("bearer", [], {"token": tokens[1]}).values[1] == "n1"
    until(lambda: "state = down" in site.head.out("pbsnodes", "n3"), 60)
    assert "revoked" in site["n3"].run("qyard", "doctor").stdout
    site.head.out("qyard", "cluster", "add", "--output", site.folder, "n3")
    with pytest.raises(BrokerError, match="Authorization"):
        asyncio.run(enter(old))
    site["n3"].out("qyard", "join", site.folder / "n3.qyard")
    assert "state = free" in site.head.out("pbsnodes", "n3")
    assert site["n1"].read("mom_logs").count("Hello from server") == term


def test_a_removed_standby_loses_the_database_too(site):
    site.add("spare", role="standby")
    until(lambda: site.heads() == {"svr": True, "spare": False})
    site.head.out("qyard", "cluster", "remove", "spare")
    until(lambda: site.heads() == {"svr": True})
    with pytest.raises(StoreError, match="not permitted to log in"):
        Postgres(site["spare"].credential.database)
