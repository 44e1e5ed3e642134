"""Random requests, reports and restarts must leave the state sound after every step."""

from collections import Counter

import pytest
from support.chaos import (
    SEEDS,
    Chaos,
    check_hosts,
    check_jobs,
    check_launches,
    check_promises,
    check_resources,
    check_runs_can_end,
    derived_part,
    stored_part,
)
from support.world import Accounts

from qyard.model.effects import Account
from qyard.store.store import Store


@pytest.mark.parametrize("seed", SEEDS)
def test_random_requests_and_restarts_keep_the_state_sound(seed):
    chaos = Chaos(seed)
    world = chaos.world
    for step in range(250):
        chaos.step()
        for check in (check_resources, check_jobs, check_promises):
            check(world.state)
        check_hosts(chaos)
        if step % 5 == 0:
            reloaded = Store(world.database, "svr", Accounts(), world.state.now).state
            assert stored_part(reloaded) == stored_part(world.state)
            assert derived_part(reloaded) == derived_part(world.state)
            for kind in ("job", "node", "host", "queue", "resv", "server"):
                world.status(kind, history="1", subjobs="1")
        if chaos.pick.random() < 0.03:
            world.restart(after=chaos.pick.choice([0, 5, 400]))
    check_launches(chaos)
    check_runs_can_end(chaos)
    records = Counter((effect.type, effect.id) for effect in world.effects if isinstance(effect, Account))
    assert all(count == 1 for (letter, _), count in records.items() if letter in "EAD")
    assert sum(letter == "E" for letter, _ in records) > 3
