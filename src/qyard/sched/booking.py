"""Confirms or denies reservations and changes to them, and finds other vnodes for those that have lost some."""

from collections.abc import Generator

from qyard.model.ask import Ask, Chunk
from qyard.model.job import ON_NODES
from qyard.model.placement import Placement, add_amounts, by_vnode
from qyard.model.proposals import Book, Deny
from qyard.model.reservation import Change, Occurrence, Reservation
from qyard.model.values import Amount
from qyard.sched.calendar import SOME_DAY
from qyard.sched.occupancy import ask_of
from qyard.sched.picture import Picture
from qyard.sched.placing import search
from qyard.sched.placing.cluster import QUEUE, RESERVABLE
from qyard.sched.placing.shape import Shape
from qyard.sched.placing.timeline import IDLE, Claims, Window, all_allow
from qyard.sched.policy.budgets import charges
from qyard.sched.shortage import Shortages

Decision = Generator[None, None, Book | Deny | None]
_POOL = ((QUEUE, ""), (RESERVABLE, "True"))
_TAKEN = "running jobs or other reservations have the resources at that time"
_ENDLESS = ", and a running job without a walltime counts as never ending"
# After this many occurrences that find no other vnodes, the later ones wait for the next attempt.
_MOST_UNMENDED = 20


def is_pending(reservation: Reservation) -> bool:
    return not reservation.confirmed or reservation.change is not None


class Bookings:
    """The calendar must hold no promises, since reservations come before them."""

    def __init__(self, picture: Picture) -> None:
        self._picture, self._occupancy = picture, picture.occupancy
        self._now = int(picture.state.now)

    def decide(self, reservation: Reservation) -> Decision:
        """It leaves the reservation's own bookings incomplete: have the picture follow it afterwards."""
        if not reservation.confirmed:
            return self._as_soon_as_possible(reservation) if reservation.asap else (yield from self._new(reservation))
        if change := reservation.change:
            later = reservation.occurrences[1:]
            yield from self._occupancy.follow_reservation(reservation.id, later)
            if not (placement := self._altered(reservation, change)):
                return self._deny(reservation, change.ask, change.start, change.end)
            return Book(reservation.id, [Occurrence(change.start, change.end, placement), *later])
        return (yield from self._mend(reservation))

    def shape_of(self, ask: Ask) -> Shape:
        return self._picture.shapes.of(ask, _POOL, self._picture.site.group_keys)

    def _window(self, start: int, end: int) -> Window:
        start = max(start, self._now)
        return self._picture.calendar.firm(Window(self._now, start, max(end, start + 1)))

    def _is_dedicated(self, start: int, end: int) -> bool:
        dedicated = self._picture.site.policy.hours.next_dedicated(start)
        return dedicated is not None and dedicated[0] < end

    def _find(self, ask: Ask, window: Window, kept: search.Kept | None = None) -> Placement | None:
        pools = charges(self._occupancy.budgets.pools, ask)
        return search.find(self.shape_of(ask), window, kept) if all(p.allows(n, window) for p, n in pools) else None

    def _deny(self, reservation: Reservation, ask: Ask, start: int, end: int) -> Deny:
        if self._is_dedicated(start, end):
            return Deny(reservation.id, "it would overlap dedicated time")
        refusal = Shortages(self._picture.shapes, self._now).of(self.shape_of(ask))
        if refusal and refusal.never:
            return Deny(reservation.id, refusal.reason)
        holds, queues = self._picture.calendar.holds.values(), self._picture.state.queues
        endless = any(hold.job.ask.walltime is None and not queues[hold.job.queue].reservation for hold in holds)
        return Deny(reservation.id, _TAKEN + _ENDLESS * endless)

    def _new(self, reservation: Reservation) -> Decision:
        """Each occurrence is tried where the last one is."""
        occurrences = []
        placement: Placement | None = None
        claims: Claims = []
        for at, one in enumerate(reservation.occurrences):
            ask, window = ask_of(reservation, at), self._window(one.start, one.end)
            if not (placement and ask is ask_of(reservation, at - 1) and all_allow(claims, window)):
                placement = self._find(ask, window)
                claims = self._occupancy.reservation_claims(placement or [], ask)
            if not placement or self._is_dedicated(one.start, one.end):
                return self._deny(reservation, ask, one.start, one.end)
            occurrences.append(Occurrence(one.start, one.end, placement))
            yield
        return Book(reservation.id, occurrences)

    def _as_soon_as_possible(self, reservation: Reservation) -> Book | Deny:
        ask, length = reservation.ask, reservation.current.end - reservation.current.start
        hours, calendar, start = self._picture.site.policy.hours, self._picture.calendar, self._now
        while found := calendar.earliest(
            self._now, start, (length, length), lambda w: self._find(ask, calendar.firm(w))
        ):
            if (start := found[0]) >= SOME_DAY:
                return Deny(reservation.id, "it would have to wait for jobs that have no walltime")
            if not ((dedicated := hours.next_dedicated(start)) and dedicated[0] < start + length):
                return Book(reservation.id, [Occurrence(start, start + length, found[1])])
            start = dedicated[1]
        return self._deny(reservation, ask, 0, 0)

    def _altered(self, reservation: Reservation, change: Change) -> Placement | None:
        """Only the time that it gains has to be free. A chunk moves only if its own vnodes are not."""
        old = reservation.current
        gained = [(change.start, min(change.end, old.start)), (max(change.start, old.end), change.end)]
        gained = [(start, end) for start, end in gained if max(start, self._now) < end]
        windows = [self._window(*times) for times in gained]
        if any(self._is_dedicated(*times) for times in gained):
            return None
        if not (own := self._subset(reservation, change.ask, windows)):
            return None
        claims = self._occupancy.reservation_claims(own, change.ask)
        if all(line.allows(need, window) for window in windows for line, need in claims):
            return own
        return None if reservation.running else self._moved(own, change.ask, self._window(change.start, change.end))

    def _subset(self, reservation: Reservation, ask: Ask, windows: list[Window]) -> Placement | None:
        """The chunks that a smaller select keeps: those that jobs are using, and then those that are free."""
        placement = reservation.current.placement
        if ask.chunks == reservation.ask.chunks:
            return placement
        kinds, wanted = _kinds(reservation.ask), _kinds(ask)
        if len(kinds) != len(placement):
            return None
        left = {kind: wanted.count(kind) for kind in set(wanted)}
        chosen: dict[Chunk, Placement] = {kind: [] for kind in left}
        used = self._used_inside(reservation)
        free = self._free_chunks(placement, ask, windows)
        rest = dict(sorted(enumerate(placement), key=lambda pair: pair[0] not in free))
        for needed_only in (True, False):
            for at, chunk in list(rest.items()):
                needed = any(used.get(s.vnode, {}).get(name, 0) > 0 for s in chunk for name in s.amounts)
                if left.get(kinds[at]) and (needed or not needed_only):
                    left[kinds[at]] -= 1
                    chosen[kinds[at]].append(rest.pop(at))
                    for share in chunk:
                        add_amounts(used.setdefault(share.vnode, {}), share.amounts, -1)
        stranded = any(used.get(s.vnode, {}).get(n, 0) > 0 for chunk in rest.values() for s in chunk for n in s.amounts)
        if stranded or any(left.values()):
            return None
        in_turn = {kind: iter(chunks) for kind, chunks in chosen.items()}
        return [next(in_turn[kind]) for kind in wanted]

    def _used_inside(self, reservation: Reservation) -> dict[str, dict[str, Amount]]:
        state, used = self._picture.state, dict[str, dict[str, Amount]]()
        for name in by_vnode(reservation.current.placement).keys() & state.vnodes.keys():
            for job in state.jobs_of(state.vnodes[name].jobs):
                if job.queue == reservation.queue and job.run and job.state in ON_NODES:
                    add_amounts(used.setdefault(name, {}), by_vnode(job.run.placement)[name])
        return used

    def _free_chunks(self, placement: Placement, ask: Ask, windows: list[Window]) -> search.Kept:
        """As many of the chunks as can stay where they are."""
        cluster, kept = self._picture.cluster, {}
        taken: dict[object, tuple[int, ...]] = {}
        for at, chunk in enumerate(placement):
            claims = [
                (
                    node,
                    (need[0], *[a + b for a, b in zip(need[1:], taken[node][1:], strict=True)])
                    if node in taken
                    else need,
                )
                for node, need in cluster.claims_for([chunk], ask.place.sharing)
            ]
            nodes = [cluster.nodes.get(share.vnode) for share in chunk]
            if all(node and node.usable for node in nodes) and all(n.allows(v, w) for w in windows for n, v in claims):
                kept[at] = chunk
                taken.update(claims)
        return kept

    def _moved(self, placement: Placement, ask: Ask, window: Window, fixed: bool = False) -> Placement | None:
        """With `fixed`, chunks that can stay must."""
        kept = self._free_chunks(placement, ask, [window])
        if len(kept) == len(placement):
            claims = self._occupancy.reservation_claims(placement, ask)
            return placement if all_allow(claims, window) else None
        partly = kept and ask.place.arrangement != "pack" and len(_kinds(ask)) == len(placement)
        if partly and (found := self._find(ask, window, kept)):
            return found
        return None if fixed and kept else self._find(ask, window)

    def _mend(self, reservation: Reservation) -> Decision:
        """An occurrence that finds no other vnodes keeps its own, and does not hold back the rest."""
        mended, failures, unbooked = reservation.occurrences.copy(), 0, 0
        for at, one in enumerate(reservation.occurrences):
            if at == unbooked:  # A few at first, since a hopeless case is soon given up and must be booked again.
                unbooked = max(4 * at, 2)
                yield from self._occupancy.follow_reservation(reservation.id, reservation.occurrences[unbooked:])
            running = reservation.running and not at
            placement = self._moved(one.placement, ask_of(reservation, at), self._window(one.start, one.end), running)
            if placement and (not running or self._used_inside(reservation).keys() <= by_vnode(placement).keys()):
                mended[at] = Occurrence(one.start, one.end, placement)
            elif (failures := failures + 1) == _MOST_UNMENDED:
                break
            elif failures == 1 and not search.find(self.shape_of(ask_of(reservation, 1)), IDLE):
                break  # The later ones would not fit even on idle vnodes.
            yield
        return Book(reservation.id, mended) if mended != reservation.occurrences else None


def _kinds(ask: Ask) -> list[Chunk]:
    return [kind for chunk in ask.chunks for kind in [chunk.kind] * chunk.count]
