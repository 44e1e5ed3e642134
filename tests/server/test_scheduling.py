"""What the server says of its scheduler."""

from support.world import World

from qyard.home import Home
from qyard.server import scheduling


def test_it_is_busy_until_the_whole_queue_has_been_weighed(tmp_path, monkeypatch):
    monkeypatch.setattr(scheduling, "_SLICE_SECONDS", 0)
    (tmp_path / "sched_priv").mkdir()
    (tmp_path / "pbs.conf").touch()
    world = World(svr=4)
    driver = scheduling.Scheduling(world.state, Home(str(tmp_path / "pbs.conf")))
    driver.work()
    # They come in the middle of a pass, which ends without having seen them all.
    for _ in range(4):
        world.submit()
        assert driver.busy
        driver.work()
    while driver.busy:
        driver.work()
    assert world.state.counts["R"] == 4
