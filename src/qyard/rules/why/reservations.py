"""Explains a reservation."""

from collections.abc import Iterator

from qyard.model import errors
from qyard.model.errors import PbsError
from qyard.model.explanation import Explanation, Reason, Start
from qyard.model.placement import by_vnode
from qyard.model.reservation import Reservation
from qyard.rules.reservations import course, overbooking
from qyard.rules.why.asker import Asker, listed, reason
from qyard.rules.why.waiting import scheduling_off


def explain(asker: Asker, text: str) -> Explanation:
    state = asker.state
    name = course.full_id(state, text)
    reservation, denial = state.reservations.get(name), asker.scheduler.desk.denials.get(name)
    denied = [reason("denied", f"It was refused because {asker.retold(denial.reason)}.")] if denial else []
    if reservation is None:
        if denial is None or denial.of_change:
            raise PbsError(errors.UNKRESVID, "if it has ended or was deleted, the server's log tells how")
        return Explanation(name, "DENIED", f"Reservation {name} was denied {asker.when(denial.time)}.", denied)
    current = reservation.current
    answer = Explanation(name, "CONFIRMED", f"Reservation {name} is confirmed, and begins {asker.when(current.start)}.")
    if not reservation.confirmed:
        answer.state, answer.summary = "UNCONFIRMED", f"Reservation {name} is not confirmed yet."
    elif reservation.running:
        answer.state, answer.summary = "RUNNING", f"Reservation {name} has begun, and ends {asker.when(current.end)}."
    else:
        answer.start = Start(current.start, "promised")
    if reservation.change or not reservation.confirmed:
        what = "A change to it" if reservation.change else "It"
        answer.reasons.append(reason("undecided", f"{what} waits for the scheduler's decision."))
    elif denial:
        answer.reasons.append(reason("denied", f"Its last change was refused because {asker.retold(denial.reason)}."))
    if reservation.degraded:
        answer.state = "DEGRADED"
        answer.reasons += _losses(asker, reservation)
    if (reservation.change or not reservation.confirmed or reservation.degraded) and not state.server.flag(
        "scheduling"
    ):
        answer.reasons.append(scheduling_off())
    return answer


def _losses(asker: Asker, reservation: Reservation) -> Iterator[Reason]:
    state = asker.state
    names = dict.fromkeys(name for one in reservation.occurrences for name in by_vnode(one.placement))
    if lost := [name for name in names if not state.vnodes[name].usable]:
        yield reason("nodes_down", f"It is degraded, with vnodes down or offline: {listed(lost)}.", vnodes=lost)
    overbooked = overbooking.find(state, overbooking.bookings(state), state.shrunk & names.keys())
    if small := [name for name, meeting in overbooked.items() if reservation.id in meeting]:
        text = f"It is degraded, with vnodes that now have less than is booked on them: {listed(small)}."
        yield reason("overbooked", text, vnodes=small)
    for other in [other for other in state.reservations.values() if other.maintenance]:
        window, taken = other.current, by_vnode(other.current.placement).keys()
        during = [one for one in reservation.occurrences if one.start < window.end and window.start < one.end]
        if any(not taken.isdisjoint(by_vnode(one.placement)) for one in during):
            yield reason("maintenance", f"It is degraded, as {other.id} takes vnodes of it.", reservation=other.id)
    yield reason("degraded", "No others have been found for it yet. The scheduler keeps looking.")
