"""The wall clock may be set forwards or backwards at any time."""

import pytest
from support.world import START, World


@pytest.mark.parametrize("step", [-86400, 86400])
def test_a_step_neither_ends_a_job_nor_shows_a_negative_time(step):
    world = World(n1=1)
    world.qmgr("set", "server", eligible_time_enable=True)
    running, waiting = world.submit(walltime=600), world.submit(walltime=600)
    world.settle()
    world.job(running).run.used = {"walltime": "00:00:00"}
    world.state.now += step
    world.settle()
    assert world.states(running, waiting) == "RQ"
    assert "-" not in world.show(running)["resources_used.walltime"] + world.show(waiting)["eligible_time"]
    world.end(running)
    world.settle()
    assert world.states(running, waiting) == "FR"


def test_what_was_due_in_the_skipped_time_happens_and_nothing_happens_twice():
    world = World(n1=4)
    job = world.submit(Execution_Time=START + 100, walltime=60)
    reservation = world.reserve(start=1000, end=2000)
    world.settle()
    for now in (1500, 50, 1500):
        world.state.now = START + now
        world.settle()
    assert len(world.records("S", job)) == len(world.records("B", reservation)) == 1


def test_a_job_that_was_queued_before_a_step_back_stays_queued():
    world = World(n1=1)
    job = world.submit(Execution_Time=START - 10, ncpus=2)
    world.state.now -= 3600
    world.do("alter", job, attributes={"ncpus": 1})
    world.advance(3601)
    assert world.states(job) == "R"
