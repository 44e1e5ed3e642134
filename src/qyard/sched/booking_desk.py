"""Keeps the reservations that wait for a decision or for other vnodes, and has each answered in turn."""

from collections.abc import Callable

from msgspec import Struct

from qyard.model.proposals import Deny
from qyard.model.reservation import Reservation
from qyard.model.state import News, State
from qyard.sched.booking import Bookings, is_pending
from qyard.sched.picture import Picture
from qyard.sched.weighing import Steps

# How often vnodes are sought for a degraded reservation as jobs end.
_MEND_SECONDS = 10
_DENIALS_KEPT = 10_000


class Denial(Struct):
    """Why and when a reservation, or a change to one, was refused."""

    reason: str
    time: int
    of_change: bool


class BookingDesk:
    def __init__(self, state: State, withdraw_promises: Callable[[], None]) -> None:
        self._state = state
        self._withdraw_promises = withdraw_promises
        self.asking: dict[str, None] = {}
        # When those that are degraded are tried again.
        self.mend_at: float | None = None
        # Those that the present round has yet to try. It outlasts a pass that is cut short.
        self._to_mend: set[str] = set()
        # Those that were unconfirmed when last heard of. Their answer gives the degraded ones no room.
        self._new: set[str] = set()
        # For the reservations that were last refused, the oldest first.
        self.denials: dict[str, Denial] = {}

    def take(self, news: News) -> None:
        if news.reservations or news.vnodes:
            known = self._state.reservations
            self.asking |= dict.fromkeys(sorted(news.reservations & known.keys(), key=lambda name: known[name].number))
            new = {name for name in news.reservations if name in known and not known[name].confirmed}
            if news.vnodes or news.reservations - new - self._new:
                self.mend_at = self._state.now if self.asking else None
            self._new = self._new - news.reservations | new
            self._to_mend |= news.reservations & known.keys()

    def answer_all(self, picture: Picture) -> Steps:
        state = self._state
        if self.mend_at is not None and state.now >= self.mend_at:
            self.mend_at, self._to_mend = None, set(self.asking)
        elif picture.calendar.gained and self.mend_at is None:
            self.mend_at = state.now + _MEND_SECONDS
        for name in list(self.asking):
            reservation = state.reservations.get(name)
            if reservation and (is_pending(reservation) or (reservation.degraded and name in self._to_mend)):
                yield from self._answer(picture, reservation)
            self._to_mend.discard(name)
            if not (name in state.reservations and reservation and (is_pending(reservation) or reservation.degraded)):
                del self.asking[name]
        if not self.asking:
            self.mend_at = None

    def _answer(self, picture: Picture, reservation: Reservation) -> Steps:
        state, name = self._state, reservation.id
        self._withdraw_promises()
        for other in [other for other in state.news.reservations if other in state.reservations]:
            yield from picture.follow_reservation(other)
        state.news.reservations.discard(name)
        self.asking[name] = None
        proposal = yield from Bookings(picture).decide(reservation)
        if proposal and name not in state.news.reservations:
            self.denials.pop(name, None)
            if isinstance(proposal, Deny):
                self.denials[name] = Denial(proposal.reason, int(state.now), reservation.confirmed)
                if len(self.denials) > _DENIALS_KEPT:
                    del self.denials[next(iter(self.denials))]
            yield proposal
        yield from picture.follow_reservation(name)
