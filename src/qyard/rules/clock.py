"""What happens because time has passed."""

import heapq

from qyard.model.job import WAITING
from qyard.model.state import State
from qyard.rules.cluster import moms
from qyard.rules.jobs import routing, terminals
from qyard.rules.jobs.transitions import refresh
from qyard.rules.reservations import booking, course, degrading


def next_time(state: State) -> float | None:
    return state.timers[0][0] if state.timers else None


def is_due(state: State) -> bool:
    return bool(state.timers) and state.timers[0][0] <= state.now


def fire_next(state: State) -> None:
    """Call this while `is_due`."""
    _, kind, name = timer = heapq.heappop(state.timers)
    state.timers_set.remove(timer)
    match kind:
        case "job" if name in state.jobs and state.jobs[name].state == WAITING:
            refresh(state, state.jobs[name])
        case "route job" if name in state.jobs:
            routing.route(state, state.jobs[name])
        case "route queue" if name in state.queues:
            routing.route_all(state, state.queues[name])
        case "terminal":
            terminals.check(state, name)
        case "mom":
            moms.check_silence(state, name)
        case "reservation":
            course.advance(state, name)
        case "unconfirmed":
            booking.expire(state, name)
        case "degraded":
            degrading.review(state, name)


def catch_up(state: State) -> None:
    while is_due(state):
        fire_next(state)
