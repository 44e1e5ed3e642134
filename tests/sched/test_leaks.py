"""The scheduler keeps nothing of what has gone."""

import gc

from support.world import World

from qyard.sched.policy.site import QueueView


def test_the_queues_of_past_reservations_are_let_go():
    def views():
        gc.collect()
        return sum(type(one) is QueueView for one in gc.get_objects())

    world, before = World(), views()
    for number in range(60):
        reservation = world.reserve(start=100 * number + 10, duration=60)
        world.settle()
        world.submit(queue=reservation.partition(".")[0])
        world.advance(100)
    assert not world.state.reservations and views() - before < 20
