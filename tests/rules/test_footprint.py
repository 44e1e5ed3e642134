"""The limits on what one user keeps in the server's memory, lowered so that a few jobs reach them."""

import pytest
from support.world import World, refused

from qyard.model import bounds, errors


@pytest.fixture
def world(monkeypatch):
    monkeypatch.setattr(bounds, "LIVE_JOBS_PER_USER", 20)
    monkeypatch.setattr(bounds, "RESERVATIONS_PER_USER", 3)
    monkeypatch.setattr(bounds, "OCCURRENCES_PER_USER", 10)
    return World(n1=4)


def room(world):
    """How many more usual jobs alice may submit."""
    return bounds.LIVE_JOBS_PER_USER - world.state.footprints["alice"]


def test_a_user_at_the_limit_is_refused_until_a_job_ends_and_others_are_not(world):
    jobs = [world.submit() for _ in range(19)] + [world.submit(array_indices_submitted="1-500")]
    world.settle()
    world.restart()
    assert "limit of 20 unfinished jobs" in refused(errors.MAXQUED, world.submit).hint
    refused(errors.MAXQUED, world.do, "alter", jobs[10], attributes={"Account_Name": "a" * 9000})
    world.do("alter", jobs[10], attributes={"Job_Name": "still-allowed"})
    world.submit("bob")
    world.end(jobs[0])
    world.submit()


def test_a_large_job_counts_as_several_for_as_long_as_it_is_large(world):
    wide = world.submit(select="+".join(["1:ncpus=1"] * 17))
    assert room(world) == 17
    world.do("alter", wide, attributes={"select": "8:ncpus=1", "Account_Name": "a" * 13_000})
    assert room(world) == 16
    others = [world.submit(Hold_Types="u") for _ in range(8)]
    last = world.submit(depend="afterany:" + ":".join(others))
    world.settle()
    world.restart()
    assert room(world) == 6
    for job in (last, wide, *others):
        world.do("delete", job)
    assert room(world) == 20 and not world.state.large_jobs


def test_a_days_worth_of_new_texts_shuts_a_user_out_until_tomorrow(world, monkeypatch):
    monkeypatch.setattr(bounds, "STORED_BYTES_PER_USER", 25_000)
    for letter in "aaaaabc":
        job = world.submit(Variable_List="DATA=" + letter * 10_000, Hold_Types="u")
        world.commit()
    assert "25000 bytes" in refused(errors.MAXQUED, world.submit).hint
    refused(errors.MAXQUED, world.do, "alter", job, attributes={"Variable_List": "MORE=1"})
    world.submit("bob")
    world.advance(86400)
    world.submit()


def test_a_user_at_the_limit_of_reservations_or_occurrences_is_refused(world):
    hourly = {"start": 100, "end": 200, "reserve_timezone": "UTC"}
    world.reserve(reserve_rrule="FREQ=HOURLY;COUNT=8", **hourly)
    refused(errors.RESVAUTH_U, world.reserve, reserve_rrule="FREQ=HOURLY;COUNT=3", **hourly)
    world.reserve(start=100, end=200), world.reserve(start=100, end=200)
    assert "3 reservations" in refused(errors.RESVAUTH_U, world.reserve, start=100, end=200).hint
    world.reserve("bob", start=100, end=200)
