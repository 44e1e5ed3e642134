"""What comes between two slices of long work: another request, a deletion, or the server's death."""

import asyncio
import subprocess
import sys
from contextlib import closing

import pytest
from support import until
from support.world import World

from qyard.client.connection import Connection
from qyard.client.protocol import ConnectionLost
from qyard.home import Home
from qyard.model.errors import PbsError
from qyard.model.messages import Discard, Kill, Launch, Piece
from qyard.rules.jobs import deleting, launching
from qyard.server import turns
from qyard.server.courier import Courier

HELD = [("Hold_Types", "=", "u")]
# A server that dies once the first slice of a request is committed.
DYING = """
import os, sys
from qyard.server import __main__ as server, connection

async def give_way(self):
    await self._server.committed()
    os._exit(9)

connection.Connection.give_way = give_way
server.main(sys.argv[1])
"""


def client_of(cluster):
    return closing(Connection(home=Home(cluster.env["PBS_CONF_FILE"])))


def cut_short_and_repeated(cluster, verb, targets, options, changes=()):
    request = verb, targets, options | {"once": "name"}, list(changes)
    cluster.crash("server")
    with subprocess.Popen([sys.executable, "-c", DYING, cluster.env["PBS_CONF_FILE"]], env=cluster.env) as server:
        try:
            until(lambda: cluster.run("qstat", "-B").returncode == 0)
            with client_of(cluster) as client, pytest.raises(ConnectionLost):
                client.request(*request)
        finally:
            server.kill()
    cluster.revive("server")
    with client_of(cluster) as client:
        return client.request(*request)


def submit_many(cluster, changes):
    with client_of(cluster) as client:
        return [client.request("submit", [], {}, changes, b"true").values[0] for _ in range(200)]


def test_a_deletion_that_is_resumed_does_not_complain_of_what_it_deleted(cluster):
    assert not cut_short_and_repeated(cluster, "delete", submit_many(cluster, HELD), {}).refusals
    assert cluster.out("qselect") == ""


def test_a_release_that_is_repeated_does_not_lift_a_dependency_too(cluster):
    jobs = submit_many(cluster, [*HELD, ("depend", "=", f"afterok:{cluster.qsub('-h')}")])
    cluster.out("qhold", "-h", "s", *jobs)
    with pytest.raises(PbsError) as refused:
        cut_short_and_repeated(cluster, "release", jobs, {"types": "s"})
    assert "may have been carried out" in refused.value.hint
    assert "afterok" in cluster.job(jobs[0])["depend"]


@pytest.mark.parametrize("cost", [1.2 * turns.SLICE_SECONDS, 1.2 * turns.OVERRUN_SECONDS])
def test_a_users_long_requests_do_not_keep_out_their_short_one(cost, monkeypatch):
    monkeypatch.setattr(turns, "_MOST_CREDIT", 0)
    monkeypatch.setattr(turns, "_PART", 3)
    served, ends = [], []

    async def turn_ended():
        ends[-1].append(end := asyncio.get_running_loop().create_future())
        await end

    async def ask(name, slices):
        for _ in range(slices):
            await share.wait()
            served.append(name)
            share.charge(cost)
            await turn_ended()

    async def serve():
        ends.append([])
        work = asyncio.gather(ask("long", 10), ask("longer", 10), ask("short", 1))
        while not work.done():
            await asyncio.sleep(0.001)
            ends.append([])
            for end in ends[-2]:
                end.set_result(None)

    share = turns.Share(turn_ended, lambda: len(ends))
    asyncio.run(serve())
    assert served.index("short") < 5 and len(served) == 21


def test_a_busy_array_is_rerun_a_subjob_at_a_time():
    world = World(n1=200)
    array = world.submit(array_indices_submitted="1-300")
    world.settle()
    request, running = world.request("root"), [job.id for job in world.on_nodes()]
    subjobs = deleting.to_rerun(world.state, request, array)
    assert next(subjobs).id == running[0]
    world.end(running[1])
    assert [job.id for job in subjobs] == running[2:]


def carried(users, meanwhile=lambda courier, jobs: None):
    """What a MoM gets, and the ends that are reported for it, when each user has a job with a script in two pieces."""
    world, sent, ended, tasks = World(n1=8), [], [], []
    jobs = [world.submit(user) for user in users]
    world.settle()

    class Session:
        send = staticmethod(sent.append)

    async def ask(make_order):
        sent.append(make_order(1))
        await asyncio.sleep(0)
        return True

    async def deliver():
        courier = Courier(world.state, Session(), ask, lambda w: tasks.append(asyncio.create_task(w)), ended.append)
        for job in jobs:
            launch = launching.launch_order(world.state, world.job(job))
            launch.pieces = [world.store.keep(b"one"), world.store.keep(b"two")]
            courier.send(launch)
        await asyncio.sleep(0)
        meanwhile(courier, jobs)
        await asyncio.gather(*tasks)

    asyncio.run(deliver())
    return [order.data if type(order) is Piece else (type(order), jobs.index(order.job)) for order in sent], ended


def test_users_take_turns_at_sending_long_scripts():
    sent, _ = carried(["alice", "alice", "alice", "bob"])
    assert sent == [order for job in (0, 3, 1, 2) for order in (b"one", b"two", (Launch, job))]


def test_a_run_that_is_ended_before_its_script_is_there_is_never_launched():
    def end(courier, jobs):
        courier.send(Kill(jobs[0], 1, 10, False))
        courier.send(Discard(jobs[1], 1))

    sent, (ended,) = carried(["alice"] * 3, end)
    assert sent == [b"one", (Kill, 0), (Discard, 1), b"one", b"two", (Launch, 2)]
    assert (ended.job.partition(".")[0], ended.exit_status) == ("0", 271)
