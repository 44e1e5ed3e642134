"""The batch gateway, with a real server and a real munged.

The files in exchanges/ were recorded between OpenPBS 23.06's commands or libpbs and the gateway. `$` names the
program, `>` is a request, `<` is a reply, and `!` is one of qyard's own commands, repeated until it succeeds.
"""

import asyncio
import socket
import subprocess
import sys
import tempfile
from ipaddress import IPv4Network
from pathlib import Path

import pytest
from support import until
from support.batch_client import ME, Client, credential, decode, needs_root, request, start_gateway, start_munged

from qyard.daemon.process import holder
from qyard.gateway.batch import LOCK, dis
from qyard.gateway.batch.hosts import Hosts, Peer
from qyard.gateway.batch.requests import Kind
from qyard.home import Home
from qyard.model import errors
from qyard.model.errors import PbsError

EXCHANGES = Path(__file__).parent / "exchanges"
# What depends neither on the machine nor on the moment.
STEADY = ("Job_Name", "job_state", "Hold_Types", "Resource_List.", "queue", "state", "type", "flag", "reserve_state")
HELD = {"Hold_Types": "u"}


@pytest.fixture(scope="module")
def munged():
    with tempfile.TemporaryDirectory() as folder:  # A socket's path must be short.
        process, path = start_munged(Path(folder))
        yield path
        process.terminate()
        process.wait()


@pytest.fixture
def port(svr, munged):
    return start_gateway(svr, "--auth", "munge,resvport", "--munge-socket", munged)


@pytest.fixture
def connect(port, munged):
    def authenticated():
        client = Client(port)
        assert client.by_munge(credential(munged)) == (dis.AUTH_OK, b"\0")
        return client

    return authenticated


def steady(code, body):
    if isinstance(body, str):
        return code, body.partition("\nhint: ")[0]
    if isinstance(body, dict) and not any(isinstance(value, int) for value in body.values()):
        return code, {name: {k: v for k, v in one.items() if k.startswith(STEADY)} for name, one in body.items()}
    return code, body


def replay(name, cluster, connect):
    """Returns the replies."""
    heard = []
    for program in (EXCHANGES / name).read_text().strip().split("\n\n"):
        with connect() as client:
            for line in program.split("\n"):
                data = line[2:].encode().decode("unicode_escape").encode("latin-1")
                if line[0] == "!":
                    shell = ["bash", "-c", line[2:]]
                    until(lambda: cluster.run(*shell).returncode == 0)  # noqa: B023
                elif line[0] == ">":
                    client.send(data.replace(b"+4root", dis.string(ME), 1))
                elif line[0] == "<":
                    heard.append(steady(*decode(client.packet()[1])[:2]))
                    assert heard[-1] == steady(*decode(data)[:2]), program.partition("\n")[0]
    return heard


@pytest.mark.parametrize("name", ["jobs", "administration", "reservations"])
def test_openpbs_commands_get_the_answers_that_they_were_seen_to_accept(name, svr, connect):
    assert len(replay(name, svr, connect)) > 5


def test_ra10_pbs_modify_resv_from_c_is_confirmed_or_refused(svr, connect):
    assert replay("pbs_modify_resv", svr, connect) == [
        (0, "R0.svr CONFIRMED"),
        (15179, "Requested time(s) will interfere with a later occurrence"),
        (15178, "Reservation not empty"),
    ]


def test_a_script_in_pieces_runs_under_the_id_that_was_promised(svr, connect):
    with connect() as client:
        attributes = {"Output_Path": f"svr:{svr.work}/out"}
        code, job = client.ask(Kind.QUEUE_JOB, "", "", attributes)
        assert (code, svr.qsub("-h")) == (0, "1.svr")
        for number, piece in enumerate([b"echo $PBS_", b"JOBID\r\n"]):
            assert client.ask(Kind.JOB_SCRIPT, number, 0, len(piece), "", piece) == (0, None)
        assert client.ask(Kind.COMMIT, job) == (0, "0.svr")
    svr.finished(job)
    assert (svr.work / "out").read_text().endswith("0.svr\n")


def test_a_submission_that_is_not_committed_never_runs_and_says_why(svr, connect):
    with connect() as client:
        _, job = client.ask(Kind.QUEUE_JOB, "", "", HELD)
        assert client.ask(Kind.STATUS_JOB, "", {}) == (0, {})
        assert client.ask(Kind.COMMIT, job)[0] == errors.IVALREQ
        _, left = client.ask(Kind.QUEUE_JOB, "", "", HELD)
    until(lambda: svr.out("qselect", "-x").split() == [job, left])
    assert all("never arrived" in svr.finished(one)["comment"] for one in (job, left))


@pytest.mark.parametrize(
    ("change", "restart", "more", "cause"),
    [
        ("set server jobscript_max_size = 10b", False, {}, "limit is 10"),
        ("set queue workq enabled = false", False, {"array_indices_submitted": "1-3"}, "not enabled"),
        ("set server jobscript_max_size = 10b", True, {}, "limit is 10"),
    ],
)
def test_a_job_that_is_refused_after_its_id_was_given_is_kept_as_finished(svr, connect, change, restart, more, cause):
    mailer, mail = svr.work / "mailer", svr.work / "mail"
    mailer.write_text(f"#!/bin/sh\ncat >>{mail}\n")
    mailer.chmod(0o755)
    with connect() as client:
        _, job = client.ask(Kind.QUEUE_JOB, "", "", {"Job_Name": "late", **more})
        svr.qmgr(f"set server mailer = {mailer}", change)
        if restart:
            svr.crash("server")
            svr.revive("server")
        client.ask(Kind.JOB_SCRIPT, 0, 0, 20, "", b"#" * 20)
        assert client.ask(Kind.COMMIT, job)[0] != 0
    kept = svr.finished(job)
    assert (kept["Job_Name"], cause in kept["comment"]) == ("late", True)
    assert svr.read("server_priv/accounting").count(f";A;{job};Job refused") == 1
    until(lambda: mail.exists() and cause in mail.read_text())
    assert cause in " ".join(svr.out("qyard", "why", job).split())
    assert job in svr.out("qstat", "-xtw")
    assert svr.run("qyard", "wait", job).returncode != 0


def test_a_queuejob_hook_runs_before_the_id_is_given(svr, connect):
    script = (
        "import pbs\nif pbs.event().job.Job_Name == 'bad': pbs.event().reject('no')\npbs.event().job.Priority = 7\n"
    )
    svr.qmgr("create hook names event=queuejob")
    svr.out("qmgr", "-c", "import hook names application/x-python default -", stdin=script)
    with connect() as client:
        assert client.ask(Kind.QUEUE_JOB, "", "", {"Job_Name": "bad"})[1].startswith("no")
        _, job = client.ask(Kind.QUEUE_JOB, "", "", HELD)
        assert client.ask(Kind.COMMIT, job) == (0, job)
    assert svr.job(job)["Priority"] == 7


def test_a_connection_and_its_promised_id_survive_a_crash_of_the_server(svr, connect):
    with connect() as client, connect() as waiting:
        _, first = client.ask(Kind.QUEUE_JOB, "", "", HELD)
        _, second = waiting.ask(Kind.QUEUE_JOB, "", "", HELD)
        svr.crash("server")
        waiting.send(request(Kind.COMMIT, second))
        with connect() as other:
            assert other.ask(Kind.STATUS_SERVER, "", {})[0] == errors.SYSTEM
            assert other.ask(Kind.DELETE_JOB_LIST, ["7.svr"]) == (0, {"7.svr": errors.SYSTEM})
        svr.revive("server")
        third = svr.qsub("-h")
        assert (client.ask(Kind.COMMIT, first), waiting.reply()) == ((0, first), (0, second))
        assert list(client.ask(Kind.STATUS_JOB, "", {})[1]) == [first, second, third]


def test_a_long_status_comes_in_parts(svr, connect):
    svr.qsub("-h", "-J", "1-1500")
    with connect() as client:
        client.send(request(Kind.STATUS_JOB, "", {"job_state": "", "alt_id": ""}, extend="t"))
        _, found, is_part = decode(client.packet()[1])
        found |= client.reply()[1]
        assert (is_part, len(found), found["0[1500].svr"]) == (1, 1501, {"job_state": "Q"})
        assert client.ask(Kind.STATUS_JOB, "", {"colour": ""})[0] == errors.NOATTR


def test_nothing_is_done_for_a_stranger(port, munged, svr):
    with Client(port) as client:
        assert (client.ask(Kind.QUEUE_JOB, "", "", HELD, extend=":C:")[0], client.packet()) == (errors.BADCRED, None)
    with Client(port) as client:
        assert (client.ask(Kind.AUTHENTICATE, 3, "gss", 0, 0)[0], client.packet()) == (errors.NOSUP, None)
    with Client(port) as client, Client(port) as unreserved:
        assert client.ask(Kind.CONNECT) == (0, None)
        assert unreserved.vouch_for(client)[0] == client.ask(Kind.STATUS_SERVER, "", {})[0] == errors.BADCRED
    used = credential(munged)
    with Client(port) as client:
        assert client.by_munge(used)[0] == dis.AUTH_OK
        client.user = "another"
        assert client.ask(Kind.STATUS_SERVER, "", {})[0] == errors.BADCRED
    for bad, cause in ((used, b"Replayed"), (credential(munged, "another"), b"do not match"), (b"junk\0", b"MUNGE")):
        with Client(port) as client:
            kind, text = client.by_munge(bad)
            assert (kind, cause in text, client.ask(Kind.STATUS_SERVER, "", {})[0]) == (dis.AUTH_ERROR, True, 15019)
    assert "Replayed" in svr.read("gateway_logs")
    assert svr.out("qstat", "-x") == ""


def test_what_cannot_be_read_ends_only_its_own_connection(port, connect):
    too_long = dis.MAGIC + b"\0" + (dis.STRANGER_PACKET_BYTES + 1).to_bytes(4)
    for data, code in ((b"GET / HTTP/", 15056), (too_long, 15056), (dis.packet(b"+2+22+99+4root+0"), 15005)):
        with Client(port) as client:
            client.socket.sendall(data)
            assert (client.reply()[0], client.packet()) == (code, None)
    with connect() as client:
        assert list(client.ask(Kind.STATUS_SERVER, "", {})[1]) == ["svr"]


@needs_root
def test_resvport_gives_a_connection_the_rights_of_the_user_that_root_names(svr):
    port = start_gateway(svr)
    with Client(port, user="nobody") as client, Client.from_reserved_port(port, "nobody") as iff:
        assert client.ask(Kind.CONNECT) == iff.vouch_for(client) == (0, None)
        _, job = client.ask(Kind.QUEUE_JOB, "", "", HELD, extend=":C:")
        assert client.ask(Kind.MANAGER, 2, 0, "", {"comment": "mine"})[0] == errors.PERM
        iff.user = "root"
        assert iff.vouch_for(client)[0] == errors.BADCRED
    assert svr.job(job)["Job_Owner"] == "nobody@svr"
    with Client(port, user="") as client, Client.from_reserved_port(port, "") as iff:
        assert (client.ask(Kind.CONNECT)[0], iff.vouch_for(client)[0]) == (0, errors.BADCRED)
    with Client(port) as client:
        assert client.ask(Kind.AUTHENTICATE, 5, "munge", 0, 0)[0] == errors.NOSUP


def test_a_far_root_is_believed_only_on_a_node_or_a_listed_host(svr, monkeypatch):
    reverse = {"192.0.2.11": "n1.site", "192.0.2.12": "desk", "192.0.2.13": "n1.elsewhere", "192.0.2.14": "svr"}
    forward = {name: address for address, name in reverse.items()} | {"n1": "192.0.2.11"}
    monkeypatch.setattr(socket, "gethostbyaddr", lambda address: (reverse.get(address, "n1"), [], []))
    monkeypatch.setattr(socket, "gethostbyname_ex", lambda name: (name, [], [forward[name]]))
    svr.qmgr("create node n1")
    hosts = Hosts(Home(svr.env["PBS_CONF_FILE"]), [IPv4Network("198.51.100.0/24")])

    def verdict(address, port=900):
        peer = Peer(address, port, "192.0.2.1", 15001)
        try:
            asyncio.run(hosts.require_root(peer))
        except PbsError:
            return None
        return asyncio.run(hosts.name_of(peer))

    assert [verdict("192.0.2.11"), verdict("198.51.100.5")] == ["n1.site", "198.51.100.5"]
    assert [verdict("192.0.2.11", 1024), verdict("192.0.2.12"), verdict("192.0.2.13"), verdict("192.0.2.99")] == [
        None
    ] * 4
    assert verdict("192.0.2.14") == "192.0.2.14"


@needs_root
def test_where_anyone_may_use_a_low_port_the_kernel_is_asked_who_did():
    check = """
import os, socket, subprocess
from qyard.gateway.batch.hosts import Peer, _made_by_local_root
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
listener, clients = socket.create_server(("127.0.0.1", 15001)), []
with open("/proc/sys/net/ipv4/ip_unprivileged_port_start", "w") as setting:
    setting.write("0")
for uid, port in ((0, 900), (65534, 901)):
    os.seteuid(uid)
    clients.append(socket.socket())
    clients[-1].bind(("127.0.0.1", port))
    clients[-1].connect(("127.0.0.1", 15001))
    os.seteuid(0)
    print(_made_by_local_root(Peer("127.0.0.1", port, "127.0.0.1", 15001)))
clients[-1].close()
print(_made_by_local_root(Peer("127.0.0.1", 901, "127.0.0.1", 15001)))
"""
    printed = subprocess.check_output(["unshare", "--net", sys.executable, "-c", check], text=True)
    assert printed.split() == ["True", "False", "False"]


def test_there_is_one_gateway_and_qyard_down_stops_it(svr):
    start_gateway(svr)
    assert "already running" in svr.run("qyard", "gateway", "--detach", "--listen", "127.0.0.1:0").stderr
    assert "resvport and munge" in svr.run("qyard", "gateway", "--listen", "127.0.0.1:0", "--auth", "gss").stderr
    assert holder(str(svr.home / LOCK))
    svr.down()
    assert holder(str(svr.home / LOCK)) is None
