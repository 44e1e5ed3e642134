"""What the server says of its scheduler."""

import asyncio
import time
from types import SimpleNamespace

import pytest
from support.world import World

from qyard.home import Home
from qyard.server import scheduling, turns
from qyard.server.handlers.common import Slices


@pytest.fixture
def driven(tmp_path, monkeypatch):
    monkeypatch.setattr(turns, "SLICE_SECONDS", -1)
    (tmp_path / "sched_priv").mkdir()
    (tmp_path / "pbs.conf").touch()
    world = World(svr=4)
    return world, scheduling.Scheduling(world.state, Home(str(tmp_path / "pbs.conf")))


def test_it_is_busy_until_the_whole_queue_has_been_weighed(driven):
    world, driver = driven
    driver.work()
    # They come in the middle of a pass, which ends without having seen them all.
    for _ in range(4):
        world.submit()
        assert driver.busy
        driver.work()
    while driver.busy:
        driver.work()
    assert world.state.counts["R"] == 4


def test_steps_that_overrun_leave_most_of_the_time_to_others(driven, monkeypatch):
    """Each step takes a second by this clock, and the rest that it asks for passes at once."""
    (world, driver), clock = driven, SimpleNamespace(rested=0.0, worked=0.0)

    def thread_time():
        clock.worked += 0.5
        return 2 * clock.worked

    began = time.monotonic()
    fake = SimpleNamespace(monotonic=lambda: began + clock.rested + clock.worked, thread_time=thread_time)
    monkeypatch.setattr(scheduling, "time", fake)
    monkeypatch.setattr(turns, "time", fake)
    while clock.worked < 100:
        world.submit()
        driver.work()
        clock.rested += driver.wake_at() - world.state.now + 1e-6 if driver.busy else 0
    assert world.state.counts["R"] == 4 and 2.5 < clock.rested / clock.worked < 3.1


def test_a_request_that_waits_long_for_its_users_turn_lets_the_scheduler_go_on(driven):
    world, driver = driven
    driver._hold_credit = turns.Credit(0.3, 1e-9)

    async def ask():
        async def give_way():
            await asyncio.wait_for(woken.wait(), 30)

        woken = asyncio.Event()
        server = SimpleNamespace(state=world.state, scheduling=driver, begin_turn=woken.set)
        with Slices(server, SimpleNamespace(give_way=give_way)) as slices:
            assert driver.holds == 1
            await slices.pause()
            assert driver.holds == 0

    asyncio.run(ask())
    assert driver.holds == 0
