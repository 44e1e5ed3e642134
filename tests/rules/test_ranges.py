"""Ranges of subjobs are handled as ranges, however long they are."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.world import World

from qyard.model import indices
from qyard.model.effects import Account, JobOver, Send
from qyard.model.errors import PbsError
from qyard.model.messages import Kill
from qyard.rules.jobs import deleting


@st.composite
def spans(draw):
    made, last = [], -1
    for gap, count, step in draw(st.lists(st.tuples(st.integers(1, 9), st.integers(0, 30), st.integers(1, 6)))):
        made.append((last + gap, last := last + gap + count * step, step))
    return made


@given(spans(), spans())
def test_ranges_behave_as_sets(one, other):
    mine, theirs = set(indices.each(one)), set(indices.each(other))
    for found, wanted in ((indices.common(one, other), mine & theirs), (indices.without(one, other), mine - theirs)):
        assert list(indices.each(found)) == sorted(wanted)
        assert all(before[1] < after[0] for before, after in pairwise(found))
        assert all(first <= last and not (last - first) % step for first, last, step in found)


def qdel(world, target, user="alice", awaited=()):
    """Returns the indices of the subjobs that were deleted one by one."""
    request, single = world.request(user, "delete"), []
    for job in deleting.one_by_one(world.state, request, target, awaited):
        single.append(job.index)
        if job.state != "X":
            deleting.delete(world.state, request, job)
    world.commit()
    return single


@pytest.fixture
def world():
    world = World()
    world.qmgr("set", "server", max_array_size=1_000_000)
    world.submit(array_indices_submitted="1-1000000")
    world.settle()
    return world


def test_a_long_range_goes_at_once_but_for_subjobs_that_run_or_are_awaited(world):
    assert qdel(world, "0[3-900000].svr", awaited=["0[].svr", "0[77].svr", "0[999999].svr", "5.svr"]) == [3, 4, 77]
    assert [one.id for one in world.effects if type(one) is Account and one.type == "D"] == [
        *("0[3-900000].svr", "0[3].svr", "0[4].svr", "0[77].svr")
    ]
    assert [one.job.id for one in world.effects if type(one) is JobOver] == ["0[77].svr"]
    world.restart()
    shown = world.show("0[]")
    assert shown["array_indices_remaining"] == "900001-1000000"
    assert shown["array_state_count"] == "Queued:100000 Running:2 Exiting:2 Expired:899996"
    assert qdel(world, "0[5-900000].svr") == [] and world.show("0[5]")["job_state"] == "X"


def test_a_long_range_can_end_its_array_and_is_only_its_owners_to_delete(world):
    with pytest.raises(PbsError, match="Unauthorized"):
        qdel(world, "0[5-900000].svr", "bob")
    for index in range(1, 5):
        world.end(f"0[{index}]")
    qdel(world, "0[1-1000000:2].svr")
    assert world.show("0[]")["array_indices_remaining"] == "6-999998:2,1000000"
    qdel(world, "0[0-2000000000].svr")
    assert (world.show("0[]")["job_state"], world.show("0[]")["Exit_status"]) == ("F", "2")


@pytest.mark.parametrize("options", [{}, {"force": "1"}])
def test_an_array_with_many_running_subjobs_is_deleted_in_steps_and_each_is_killed_once(options):
    world = World(svr=300)
    array = world.submit(array_indices_submitted="1-1000")
    world.settle()
    request, steps = world.request("alice", "delete", options=options), []
    for job in deleting.one_by_one(world.state, request, array, ()):
        deleting.delete(world.state, request, job)
        steps.append(len(world.state.unsaved.jobs))
        world.commit()
    killed = [one.order.job for one in world.effects if type(one) is Send and type(one.order) is Kill]
    assert max(steps) < 150 and sorted(killed) == sorted(f"0[{index}].svr" for index in range(1, 301))
    for job in list(world.state.subjobs.get(array, ())):
        world.end(job)
    assert not world.state.jobs and world.show(array)["substate"] == "91"
