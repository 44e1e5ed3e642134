"""Marks the reservations that have lost a vnode, so that the scheduler looks for another."""

from qyard.model.effects import RESERVATION
from qyard.model.placement import by_vnode
from qyard.model.reservation import Reservation
from qyard.model.state import State

# A MoM that is only restarting, or has yet to find a restarted server, must not cost a reservation its vnodes.
GRACE_SECONDS = 10


def review(state: State) -> None:
    if not state.reservations:
        return
    lost = {
        vnode.name
        for vnode in state.vnodes.values()
        if vnode.stale
        or vnode.offline
        or (not vnode.mom.connected and state.now - vnode.mom.silent_since >= GRACE_SECONDS)
    }
    maintenance = [one for one in state.reservations.values() if one.maintenance]
    for reservation in state.reservations.values():
        if reservation.confirmed and not reservation.maintenance:
            degraded = bool(lost or maintenance) and _suffers(reservation, lost, maintenance)
            if degraded != reservation.degraded:
                reservation.degraded = degraded
                state.save("reservation", reservation.id, reservation)
                state.news.reservations.add(reservation.id)
                text = "Reservation is degraded" if degraded else "Reservation has all its vnodes again"
                state.log(RESERVATION, "Resv", reservation.id, text)


def _suffers(reservation: Reservation, lost: set[str], maintenance: list[Reservation]) -> bool:
    windows = [(one.current.start, one.current.end, by_vnode(one.current.placement).keys()) for one in maintenance]
    for occurrence in reservation.occurrences:
        names = by_vnode(occurrence.placement).keys()
        if not lost.isdisjoint(names):
            return True
        for start, end, taken in windows:
            if start < occurrence.end and occurrence.start < end and not taken.isdisjoint(names):
                return True
    return False
