"""Runs on several hosts, and interactive jobs, on the virtual clock."""

import pytest
from support.world import World, refused

from qyard.model import errors, messages
from qyard.rules.cluster import moms
from qyard.rules.jobs import releasing, terminals


@pytest.fixture
def world():
    return World(a=2, b=2, c=4)


def wide(world, **attributes):
    job = world.submit(select="1:ncpus=1:host=a+1:ncpus=2:host=b+1:ncpus=4:host=c", **attributes)
    world.settle()
    return job


def report(world, mom, kind, job, *fields):
    moms.take_report(world.state, mom, kind(job, world.job(job).run_number, *fields))
    world.commit()


def release(world, job, **options):
    leaving = releasing.release(world.state, world.request("alice", options=options), world.job(job))
    for mom in leaving:
        report(world, mom, messages.Ended, job, 0, {"cput": "00:00:05"})
    return world.show(job)["exec_vnode"]


def test_usage_is_summed_over_the_latest_report_of_each_host(world):
    job = wide(world, **{"Resource_List.cput": 100})
    for mom, seconds in (("a", 10), ("b", 20), ("b", 30), ("c", 5)):
        used = {"cput": f"00:00:{seconds:02}", "mem": "1024kb", "ncpus": "7", "walltime": f"00:01:{seconds:02}"}
        report(world, mom, messages.Usage, job, used)
    assert world.job(job).run.used == {"cput": "00:00:45", "mem": "3072kb", "ncpus": "7", "walltime": "00:01:10"}
    report(world, "c", messages.Usage, job, {"cput": "00:01:01"})
    world.settle()
    assert world.job(job).exit_status == messages.OVER_CPUT
    assert "resources_used.cput=00:01:41" in world.records("E", job)[0]


def test_a_host_that_is_silent_before_it_joins_requeues_even_a_job_that_is_not_rerunnable(world):
    job = world.submit(select="3:ncpus=1", place="scatter", Rerunable=False)
    world.schedule()
    moms.disconnected(world.state, sister := next(iter(world.job(job).run.crew.sisters)))
    world.advance(1000)
    world.end(job)
    assert world.states(job) == "Q" and f"{sister} could not join" in world.job(job).comment


def test_a_silent_sister_is_waited_for_only_by_a_script_that_is_not_rerunnable(world):
    job = wide(world, Rerunable=False)
    moms.disconnected(world.state, "c")
    world.advance(1000)
    assert world.states(job) == "R"
    world.end(job)
    world.settle()
    assert (world.states(job), world.job(job).exit_status) == ("F", 0)
    world.connect("c")
    job = wide(world)
    moms.disconnected(world.state, "c")
    world.advance(1000)
    assert world.states(job) == "Q" and "Exit_status=-11" in world.records("R", job)[0]


def test_a_script_that_fails_because_a_sister_was_lost_runs_again(world):
    job = wide(world)
    for mom, status in (("a", 1), ("b", messages.LOST), ("c", 0)):
        report(world, mom, messages.Ended, job, status, {})
    assert world.states(job) == "Q"


@pytest.mark.parametrize(
    ("options", "left"),
    [
        ({}, "(a:ncpus=1)"),
        ({"vnodes": "b"}, "(a:ncpus=1)+(c:ncpus=4)"),
        ({"keep": "1"}, "(a:ncpus=1)+(b:ncpus=2)"),
        ({"keep": "select=1:ncpus=3"}, "(a:ncpus=1)+(c:ncpus=4)"),
    ],
)
def test_released_hosts_leave_the_job_but_not_its_last_record(world, options, left):
    job = wide(world)
    assert release(world, job, **options) == left
    assert int(world.show(job)["Resource_List.ncpus"]) == world.state.assigned["ncpus"] < 7
    world.restart()
    world.end(job)
    whole = "(a:ncpus=1)+(b:ncpus=2)+(c:ncpus=4)"
    for letter, vnodes in zip("uceE", (whole, left, left, whole), strict=True):
        (record,) = world.records(letter, job)
        assert f" exec_vnode={vnodes} " in record
    assert "Resource_List.ncpus=7" in record and "resources_used.cput=00:00:" in record


def test_what_cannot_be_released_is_refused(world):
    job = wide(world)
    for options in ({"vnodes": "b+a"}, {"vnodes": "x"}, {"keep": "select=2:ncpus=3"}):
        refused(errors.SYSTEM, release, world, job, **options)
    for keep in ("3", "-1", "many"):
        refused(errors.BADATVAL, release, world, job, keep=keep)
    refused(errors.PERM, releasing.release, world.state, world.request("bob"), world.job(job))
    refused(errors.BADSTATE, release, world, world.submit(Hold_Types="u"))


def test_an_interactive_job_waits_a_minute_for_its_qsub(world):
    def attach(user="alice"):
        terminals.attach(world.state, world.request(user, options={"key": "secret"}), world.job(job))

    job, abandoned = world.submit(interactive=True), world.submit(interactive=True)
    world.job(job).key = "secret"
    refused(errors.PERM, attach, "root")
    attach()
    world.advance(1000)
    assert world.states(job, abandoned) == "RF"
    for lose in (world.restart, lambda: terminals.detach(world.state, job, may_return=True)):
        lose()
        world.advance(59)
        attach()
        world.advance(1000)
    assert world.states(job) == "R"
    world.restart()
    world.advance(61)
    assert world.states(job) == "F"
    refused(errors.BADATVAL, world.submit, interactive=True, array_indices_submitted="1-2")
