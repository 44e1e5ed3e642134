"""Losing the leader. The broker and the database are on svr, so spare is the one that can be cut off."""

import os
import signal
import time
from contextlib import contextmanager
from subprocess import PIPE

import pytest
from support import until

# A host's next packets leave, and none reach it.
DEAFEN = "add table inet deaf; add chain inet deaf in { type filter hook input priority 0; policy drop; }"


def hand_to_spare(network):
    until(lambda: len(network.heads()) == 2)
    if network.leader().host == "svr":
        network.head.crash("server")
        until(lambda: network.heads() == {"spare": True})
        network.head.revive("server")
    until(lambda: network.heads() == {"spare": True, "svr": False})


@contextmanager
def killed(network):
    network["spare"].crash("server")
    yield
    network["spare"].revive("server")


@contextmanager
def frozen(network):
    os.kill(pid := network["spare"].pid("server"), signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


@contextmanager
def cut_off(network, port=None):
    network.cut("spare", port)
    try:
        yield
    finally:
        network.mend("spare")


def cut_off_from_the_broker(network):
    return cut_off(network, 4222)


@pytest.mark.parametrize("fault", [killed, frozen, cut_off, cut_off_from_the_broker])
def test_the_standby_takes_over_and_neither_jobs_nor_commands_notice(network, fault, record_property):
    login, name = network["login"], fault.__name__
    hand_to_spare(network)
    script = (
        f"echo once >>{network.work}/{name}.runs; until [ -e {network.work}/{name}.go ]; do sleep 0.1; done; exit 3"
    )
    (network.work / f"{name}.sh").write_text(script)
    blocked = login.start("qsub", "-W", "block=true", "-r", "n", f"{name}.sh", user="alice")
    running = blocked.stdout.readline().strip()
    login.running(running)

    with fault(network):
        began = time.monotonic()
        listing = login.start("qstat", running, user="alice")
        submitted = login.qsub("-h", "-N", name[:15], user="bob")
        record_property("takeover_seconds", time.monotonic() - began)
        assert network.leader().host == "svr"
        assert " R " in listing.communicate()[0]

    until(lambda: network.heads() == {"svr": True, "spare": False}, 60)
    assert login.out("qselect", "-N", name[:15]) == submitted
    (network.work / f"{name}.go").touch()
    blocked.communicate()
    assert blocked.returncode == 3
    assert (network.work / f"{name}.runs").read_text() == "once\n"
    assert network.head.read("server_priv/accounting").count(f";E;{running};") == 1


def test_a_submission_whose_answer_was_lost_makes_one_job(network):
    hand_to_spare(network)
    login, server = network["login"], network["spare"].pid("server")
    script = "c = Client(); c.jobs(); print(flush=True); input(); print(c.submit(script='true', name='retried'))"
    client = login.start("python", "-c", f"from qyard.client import Client; {script}", user="alice", stdin=PIPE)
    client.stdout.readline()
    login.out("nft", DEAFEN)
    try:
        print(file=client.stdin, flush=True)
        made = until(lambda: network.head.out("qselect", "-x", "-N", "retried"))
        os.kill(server, signal.SIGKILL)
        until(lambda: network.heads() == {"svr": True})
    finally:
        network.mend("login")
    assert client.communicate()[0].strip() == made == network.head.out("qselect", "-x", "-N", "retried")
    network["spare"].revive("server")


def test_other_requests_whose_answers_were_lost_are_carried_out_once(network):
    hand_to_spare(network)
    login, server = network["login"], network["spare"].pid("server")
    first, second, doomed = (login.qsub("-h", "-N", "lost", user="alice") for _ in range(3))
    network.head.qmgr("set server operators = alice@login")
    requests = [
        ("delete", [doomed, "999999"]),
        ("manage", [], {"command": "set", "kind": "server"}, [("resources_available.ncpus", "+=", "50")]),
        ("resv_submit", [], {}, [("reserve_start", "=", "4000000000"), ("reserve_duration", "=", "60")]),
        ("hold", [first, second], {"types": "o"}),
    ]
    script = (
        "from qyard.client.connection import *; c = Connection(); c.request('token', [], {'lifetime': '60'});"
        "print(flush=True); input(); r = c.request(*{}); print(len(r.values), [one.code for one in r.refusals])"
    )
    clients = [
        login.start("python", "-c", script.replace("{}", repr(one)), user="alice", stdin=PIPE) for one in requests
    ]
    for client in clients:
        client.stdout.readline()
    login.out("nft", DEAFEN)
    try:
        for client in clients:
            print(file=client.stdin, flush=True)
        until(lambda: "ncpus = 50" in network.head.qmgr("list server") and network.head.out("pbs_rstat", "-B"))
        network.head.finished(doomed)
        os.kill(server, signal.SIGKILL)
        until(lambda: network.heads() == {"svr": True})
    finally:
        network.mend("login")
    assert [client.communicate()[0].strip() for client in clients] == ["0 [15001]", "0 []", "2 []", "0 []"]
    assert "ncpus = 50\n" in network.head.qmgr("list server")
    assert len(network.head.out("pbs_rstat", "-B").split("\n")) == 1
    network["spare"].revive("server")
