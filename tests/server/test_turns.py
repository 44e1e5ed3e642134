"""Nobody holds the loop for long. What shows it is the order in which things happen, and never a stopwatch."""

import asyncio
import os
import signal
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest
from server.test_faults import connect
from support.world import World

from qyard import frame
from qyard.client.connection import Connection
from qyard.home import Home
from qyard.model.effects import Send
from qyard.model.messages import Ended, Hello, Inventory, Launch
from qyard.server import moms, turns

LENGTHS = ("a", 100), ("b", 40), ("c", 3), ("d", 600)
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root may speak for others")


def submission(select, script=b"true"):
    changes = [("Hold_Types", "=", "u"), ("Resource_List.select", "=", select)]
    return frame.encode(frame.join_request("submit", [], {}, changes), script)


def answer(reader):
    header = reader.read(frame.HEADER)
    return frame.decode(header + reader.read(frame.length(header) - frame.HEADER))[0]


@as_root
def test_a_user_with_many_costly_requests_gets_no_more_turns_than_another(cluster):
    """All of it is waiting when the server wakes, and the jobs' numbers tell the order in which it was served."""

    def client(user):
        connection = stack.enter_context(connect(cluster))
        reader = stack.enter_context(connection.makefile("rb"))
        connection.sendall(frame.encode(frame.join_request("as", [], {"user": user}, [])))
        assert answer(reader) == ["ok"]
        return connection, reader

    with ExitStack() as stack:
        greedy, (modest, answers) = [client("nobody") for _ in range(10)], client("daemon")
        os.kill(server := cluster.pid("server"), signal.SIGSTOP)
        try:
            for number, (connection, _) in enumerate(greedy):
                connection.sendall(submission("+".join(f"mem={number + part}kb" for part in range(1, 4000))))
            modest.sendall(2 * submission("1"))
        finally:
            os.kill(server, signal.SIGCONT)
        numbers = [int(answer(reader)[1].partition(".")[0]) for reader in [answers] * 2 + [one for _, one in greedy]]
    assert numbers[1] < 6 and sorted(numbers) == list(range(12))


def test_new_connections_are_not_taken_one_in_each_turn(cluster):
    """A client that sends ahead gets one answer in each turn, and so counts them."""

    def send(count):
        connection = stack.enter_context(connect(cluster))
        connection.sendall(count * submission("1"))
        return stack.enter_context(connection.makefile("rb"))

    with ExitStack() as stack:
        os.kill(server := cluster.pid("server"), signal.SIGSTOP)
        try:
            readers = [send(6)] * 6 + [send(1) for _ in range(60)]
        finally:
            os.kill(server, signal.SIGCONT)
        numbers = [int(answer(reader)[1].partition(".")[0]) for reader in readers]
    assert numbers[5] == max(numbers)


def test_a_user_who_keeps_overrunning_gets_a_tenth_of_the_time(monkeypatch):
    clock = SimpleNamespace(now=0.0, turn=0)

    async def sleep(seconds):
        clock.now += seconds + 1e-9

    async def end_turn():
        clock.turn += 1

    async def ask(seconds, count):
        began = clock.now
        for _ in range(count):
            await share.wait()
            clock.now += seconds
            share.charge(seconds)
        return seconds * count / (clock.now - began)

    monkeypatch.setattr(turns, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(turns, "asyncio", SimpleNamespace(sleep=sleep, Lock=asyncio.Lock))
    share = turns.Share(end_turn, lambda: clock.turn)
    assert asyncio.run(ask(0.01, 1000)) == pytest.approx(1), "work in slices is not slowed"
    assert asyncio.run(ask(0.3, 3)) == pytest.approx(1), "nor is a costly request now and then"
    assert asyncio.run(ask(0.3, 100)) == pytest.approx(0.1, rel=0.05)


class Session:
    def close(self):
        pass


@pytest.fixture
def linked(monkeypatch):
    """A world, and its end of the link on a clock by which a slice is over at the second look."""
    ticks = (0.6 * turns.SLICE_SECONDS * n for n in range(10**6))
    monkeypatch.setattr(turns, "time", SimpleNamespace(monotonic=lambda: next(ticks)))
    world = World(n1=200)
    link = moms.Moms(world.state, lambda: None, None)
    link.opened(session := Session())
    return world, link, session


def test_a_large_inventory_is_taken_in_slices_and_used_only_when_whole(linked):
    world, link, session = linked
    inventory = Inventory({f"v{n}": {"resources_available.ncpus": "1"} for n in range(500)})
    link.received(session, [Hello("big", inventory, [])])
    link.work()
    assert link.busy and 0 < len(world.state.moms["big"].vnodes) < 500 and not world.state.vnodes["v0"].usable
    while link.busy:
        link.work()
    assert all(world.state.vnodes[name].usable for name in inventory.vnodes)


def test_many_reports_are_taken_in_slices_and_before_the_end_of_their_session(linked):
    world, link, session = linked
    jobs = [world.submit() for _ in range(200)]
    world.settle()
    greeting = Hello("n1", Inventory(world.inventories), sorted(world.runs["n1"]))
    link.received(session, [greeting, *(Ended(job, 1, 0, {}) for job in jobs)])
    link.closed(session)
    while len(world.state.jobs) == 200:
        link.work()
    assert world.state.jobs and world.state.moms["n1"].connected
    while link.busy:
        link.work()
    assert not world.state.jobs and not world.state.moms["n1"].connected


def test_a_job_that_is_deleted_during_reconciliation_is_not_launched(linked):
    world, link, session = linked
    jobs = [world.submit() for _ in range(200)]
    world.schedule()
    world.commit()
    link.received(session, [Hello("n1", Inventory(world.inventories), [])])
    link.work()
    world.do("delete", jobs[-1])
    world.do("delete", jobs[-2], force="1")
    while link.busy:
        link.work()
    launched = [one.order.job for one in world.state.effects if type(one) is Send and type(one.order) is Launch]
    assert launched == jobs[:-2] == list(world.state.jobs)


def test_long_scripts_reach_their_jobs_whole_and_a_deletion_follows_its_launch(cluster):
    """Each script counts its own lines, which are spread over several pieces."""
    scripts = [
        f"n=0\n{f'n=$((n + 1)) # {letter * 30_000}{chr(10)}' * count}exit $((n % 256))\n" for letter, count in LENGTHS
    ]
    cluster.qmgr("set server scheduling = False")
    with closing(Connection(home=Home(cluster.env["PBS_CONF_FILE"]))) as client:
        texts = [*scripts, "sleep 999\n" + scripts[0]]
        unkept = [("Output_Path", "=", "/dev/null"), ("Error_Path", "=", "/dev/null")]
        *jobs, doomed = [client.request("submit", [], {}, unkept, text.encode()).values[0] for text in texts]
        client.request("run", [*jobs, doomed])
        client.request("delete", [doomed])
        assert [client.request("wait", [job]).values[0] for job in jobs] == [str(count % 256) for _, count in LENGTHS]
        assert "deleted" in client.request("wait", [doomed]).values[1]
