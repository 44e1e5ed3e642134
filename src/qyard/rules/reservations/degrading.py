"""Marks the reservations that have lost a vnode, or room on one, so that the scheduler looks for another."""

from collections.abc import Callable, Set
from functools import cache, partial

from qyard.model.effects import RESERVATION
from qyard.model.placement import by_vnode
from qyard.model.reservation import Reservation
from qyard.model.state import State
from qyard.rules.reservations import overbooking

# A MoM that is only restarting, or has yet to find a restarted server, must not cost a reservation its vnodes.
GRACE_SECONDS = 10

_Maintenance = list[tuple[int, int, Set[str]]]


def review(state: State, moved: str = "") -> None:
    """If only one reservation has `moved`, mostly no other can be affected."""
    among = list(state.reservations.values())
    closed = [one.current for one in among if one.maintenance]
    if (alone := state.reservations.get(moved)) and not (alone.maintenance or state.shrunk):
        among = [alone]
    overbooked = overbooking.find(state, overbooking.bookings(state), state.shrunk)
    state.shrunk = set(overbooked)
    squeezed = set[str]().union(*overbooked.values())
    is_lost = cache(partial(_is_lost, state))
    maintenance: _Maintenance = [(one.start, one.end, by_vnode(one.placement).keys()) for one in closed]
    for reservation in among:
        if reservation.confirmed and not reservation.maintenance:
            degraded = reservation.id in squeezed or _suffers(reservation, is_lost, maintenance)
            if degraded != reservation.degraded:
                reservation.degraded = degraded
                state.save("reservation", reservation.id, reservation)
                state.news.reservations.add(reservation.id)
                text = "Reservation is degraded" if degraded else "Reservation has all its vnodes again"
                state.log(RESERVATION, "Resv", reservation.id, text)


def _is_lost(state: State, name: str) -> bool:
    if (vnode := state.vnodes.get(name)) is None:
        return False
    return vnode.stale or vnode.offline or (vnode.mom.down and state.now - vnode.mom.silent_since >= GRACE_SECONDS)


def _suffers(reservation: Reservation, is_lost: Callable[[str], bool], maintenance: _Maintenance) -> bool:
    placement, windows = None, []
    for one in reservation.occurrences:
        # Most occurrences are where the one before is.
        if one.placement is not placement and one.placement != placement:
            placement, names = one.placement, [share.vnode for chunk in one.placement for share in chunk]
            if any(map(is_lost, names)):
                return True
            windows = [(start, end) for start, end, taken in maintenance if not taken.isdisjoint(names)]
        if windows and any(start < one.end and one.start < end for start, end in windows):
            return True
    return False
