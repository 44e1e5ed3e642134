"""The numbered rules of docs/runone.md."""

import pytest
from support.world import World, refused

from qyard.model import errors
from qyard.model.codec import encode
from qyard.rules.cluster import moms
from qyard.rules.jobs import signalling


@pytest.fixture
def world():
    return World(n1=4)


def group(world, size=3, **attributes):
    members = [world.submit(**attributes)]
    for _ in range(size - 1):
        members.append(world.submit(depend=f"runone:{members[-1]}", **attributes))
    return members


def others(world, job):
    kind, *names = world.show(job).get("depend", "runone").split(":")
    assert kind == "runone"
    return sorted(names)


def test_ro1_naming_members_of_two_groups_merges_them(world):
    first, second = group(world, 2), group(world, 2)
    joiner = world.submit(depend=f"runone:{first[0]}:{second[1]}")
    assert others(world, joiner) == [f"{job}@svr" for job in first + second]
    world.settle()
    assert world.states(*first, *second, joiner) == "RHHHH"


def test_ro1_only_the_owner_or_a_manager_may_join(world):
    job = world.submit()
    world.qmgr("set", "server", operators="bob@svr")
    refused(errors.PERM, world.submit, "bob", depend=f"runone:{job}")
    assert others(world, job) == []
    joiner = world.submit("root", depend=f"runone:{job}")
    assert others(world, job) == [f"{joiner}@svr"]


def test_ro2_every_member_lists_all_the_others(world):
    members = group(world)
    for job in members:
        assert others(world, job) == [f"{other}@svr" for other in members if other != job]


def test_ro3_a_start_holds_the_others(world):
    members = group(world)
    world.settle()
    assert world.states(*members) == "RHH"
    assert [world.show(job)["Hold_Types"] for job in members] == ["n", "s", "s"]


def test_ro4_neither_qrun_nor_a_restart_starts_a_second_member(world):
    members = group(world)
    world.qrun(members[1])
    refused(errors.BADSTATE, world.qrun, members[0])
    world.commit()
    world.restart()
    world.settle()
    assert world.states(*members) == "HRH"


def test_ro4_two_arrays_do_not_both_start_in_one_pass(world):
    first, second = group(world, 2, array_indices_submitted="1-2")
    world.settle()
    assert world.states(first, second) == "BH"
    assert {job.array_id for job in world.on_nodes()} == {first}
    refused(errors.BADSTATE, world.qrun, second.replace("[]", "[1]"))


def test_ro4_an_array_keeps_the_group_between_two_subjobs(world):
    array = world.submit(array_indices_submitted="1-2", max_run_subjobs=1)
    other = world.submit(depend=f"runone:{array}")
    world.settle()
    world.end("0[1]")
    assert world.states(array, other) == "BH"


def test_ro4_groups_that_both_run_cannot_be_merged(world):
    first, second = world.submit(), world.submit()
    world.settle()
    refused(errors.BADDEPEND, world.submit, depend=f"runone:{first}:{second}")


def test_ro5_a_waiting_member_loses_its_promise_when_a_sibling_starts(world):
    world.submit(ncpus=2, walltime=600)
    large = world.submit(ncpus=4, walltime=600)
    world.settle()
    assert "estimated.start_time" in world.show(large)
    world.submit(depend=f"runone:{large}", walltime=60)
    long = world.submit(walltime=9000)
    world.settle()
    assert "estimated.start_time" not in world.show(large)
    assert world.states(large, long) == "HR"


@pytest.mark.parametrize("how", ["ends", "is deleted"])
def test_ro6_the_others_are_deleted_when_the_winner_is_over(world, how):
    winner, *losers = group(world)
    world.settle()
    world.end(winner) if how == "ends" else world.do("delete", winner)
    world.settle()
    assert world.states(winner, *losers) == "FFF"
    for job in losers:
        assert world.records("A", job) == [f"Job deleted as result of dependency on job {winner}"]


def test_ro6_the_record_names_an_array_that_won_and_not_its_last_subjob(world):
    winner = world.submit(array_indices_submitted="1-2")
    others = [world.submit(depend=f"{kind}:{winner}") for kind in ("runone", "afternotok")]
    world.settle()
    for subjob in world.on_nodes():
        world.end(subjob.id)
    for job in others:
        assert world.records("A", job) == ["Job deleted as result of dependency on job 0[].svr"]


def test_ro7_a_requeue_lifts_only_the_holds_of_the_group(world):
    members = group(world, 4)
    world.settle()
    world.do("hold", members[1])
    world.do("hold", members[2], "root", types="s")
    world.qmgr("set", "server", scheduling=False)
    world.do("rerun", members[0], "root")
    assert world.states(*members) == "EHHH"
    world.settle()
    assert world.states(*members) == "QHHQ"
    assert [world.show(job)["Hold_Types"] for job in members] == ["n", "u", "s", "n"]


def test_ro7_a_lost_node_lets_the_members_compete_again():
    world = World(n1=4, n2=1)
    large = world.submit(ncpus=4)
    small = world.submit(depend=f"runone:{large}")
    world.settle()
    moms.disconnected(world.state, "n1")
    world.advance(309)
    assert world.states(large, small) == "RH"
    world.advance(2)
    assert world.states(large, small) == "HR"


def test_ro7_preemption_by_requeue_lets_the_members_compete_again(world):
    world.qmgr("create", "queue", "express", queue_type="e", enabled=True, started=True, Priority=150)
    world.qmgr("set", "sched", preempt_order="R")
    large = world.submit(ncpus=4)
    small = world.submit(depend=f"runone:{large}")
    world.settle()
    world.qmgr("set", "server", backfill_depth=1)
    urgent = world.submit("bob", "express", ncpus=2, walltime=600)
    world.settle()
    assert world.states(urgent) == "R"
    assert world.states(large, small) in ("HR", "QQ")
    assert len(world.records("R", large)) == 1


def test_ro7_a_suspended_member_still_counts_as_running(world):
    members = group(world, 2)
    world.settle()
    signalling.suspend(world.state, world.job(members[0]))
    world.settle()
    assert world.states(*members) == "SH"


def test_ro7_an_array_whose_subjobs_are_all_requeued_gives_the_group_back(world):
    array, other = group(world, 2, array_indices_submitted="1-2")
    world.settle()
    world.qmgr("set", "server", scheduling=False)
    world.do("rerun", array, "root")
    world.settle()
    assert world.states(array, other) == "QQ"


def test_ro8_a_job_that_joins_while_a_member_runs_is_held_at_once(world):
    running = world.submit()
    world.settle()
    assert world.states(world.submit(depend=f"runone:{running}")) == "H"


def test_a_job_that_joins_after_the_winner_has_ended_is_deleted(world):
    winner, loser = group(world, 2)
    world.settle()
    world.end(winner)
    assert world.states(*(world.submit(depend=f"runone:{job}") for job in (winner, loser))) == "FF"


def test_ro9_lifting_the_hold_makes_a_job_independent(world):
    members = group(world)
    world.settle()
    world.do("release", members[1], types="s")
    world.settle()
    assert world.states(*members) == "RRH"
    world.end(members[0])
    assert world.states(*members) == "FRF"


def test_ro9_the_owner_cannot_lift_a_hold_that_a_manager_placed(world):
    members = group(world, 2)
    world.settle()
    world.do("hold", members[1], "root", types="s")
    refused(errors.PERM, world.do, "release", members[1], types="s")
    assert others(world, members[0]) == [f"{members[1]}@svr"]


def test_ro10_deleting_a_waiting_member_only_takes_it_out(world):
    members = group(world)
    world.do("delete", members[0])
    assert others(world, members[1]) == [f"{members[2]}@svr"]
    assert world.states(world.submit(depend=f"runone:{members[0]}")) == "Q"
    world.settle()
    assert world.states(*members) == "FRH"


def test_a_large_group_is_built_and_stored_in_proportion_to_its_size(world):
    members = group(world, 999)
    world.commit()
    last = world.submit(depend=f"runone:{members[0]}")
    assert list(world.state.unsaved.jobs) == [last]
    assert len(encode(world.job(last))) < 1000
    world.settle()
    world.end(members[0])
    assert not world.state.jobs
