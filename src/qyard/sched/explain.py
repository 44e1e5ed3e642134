"""Answers questions about one waiting job, with the code that a pass would weigh it by."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from qyard.model import indices
from qyard.model.ask import Ask
from qyard.model.explanation import Start
from qyard.model.job import Job
from qyard.model.placement import by_vnode
from qyard.sched.backlog import Entry, Kind
from qyard.sched.calendar import SOME_DAY, Booking
from qyard.sched.picture import Picture, basis_of
from qyard.sched.placing.cluster import SEATS
from qyard.sched.placing.timeline import Window, unbooked
from qyard.sched.plan import Plan, Position, earliest_start, find_room
from qyard.sched.policy.order import Key
from qyard.sched.preempting import level_of
from qyard.sched.reasons import Reasons
from qyard.sched.refusal import Cause, Refusal
from qyard.sched.vetoes import Vetoes
from qyard.sched.walk import Walk

# An estimate books the jobs that are ahead, up to so many and so many chunks, since the server waits meanwhile.
MOST_AHEAD = 40
_MOST_CHUNKS = 5000


class Census(Struct):
    """Of the vnodes that suit a part of a select: how many have no room for a chunk, by what they lack."""

    suitable: int
    out_of_service: int
    exclusive: int
    short: dict[str, int]


class Inquiry:
    """It holds only until the state next changes, and leaves the calendar as it found it."""

    def __init__(self, picture: Picture, plan: Plan, vetoes: Vetoes, job: Job) -> None:
        self._picture, self._plan, self._vetoes, self._job = picture, plan, vetoes, job
        self._now = int(picture.state.now)
        for _ in plan.keep_promises():
            pass
        self._walk = Walk(picture, plan, vetoes)
        self._entry = picture.backlog.entries.get(job.id) or self._entry_for(job)

    def _entry_for(self, job: Job) -> Entry:
        picture = self._picture
        return Entry(job, picture.kind_of(job, picture.site.queue(job.queue)), picture.order.key(job), basis_of(job))

    def _position(self, kind: Kind, key: Key) -> Position:
        return self._walk.position(kind.line, level_of(self._picture, kind.line), key)

    def _window(self, kind: Kind) -> Window:
        return self._picture.calendar.window(self._now, self._now, *kind.demand.lengths)

    def refusals(self) -> list[Refusal]:
        """What the policy has against it, and what it lacks. None, if the next pass will start it."""
        reasons, entry = Reasons(self._picture, self._plan), self._entry
        veto = self._vetoes.reason(self._job)
        found = [Refusal(Cause.VETO, text=veto)] if veto is not None else []
        found += filter(None, (reasons.of_policy(entry), reasons.of_room(entry.kind)))
        with self.first_in_line():
            return found or ([] if self._starts(entry) else [reasons.of(entry)])

    @contextmanager
    def first_in_line(self) -> Iterator[None]:
        """Meanwhile its own promise, and those made to jobs behind it, are withdrawn."""
        calendar, entries, own = self._picture.calendar, self._picture.backlog.entries, self._entry
        position = self._position(own.kind, own.key)
        lifted = [
            promise
            for job_id, promise in self._plan.promises.items()
            if (entry := entries.get(job_id)) is None or self._position(entry.kind, entry.key) >= position
        ]
        for promise in lifted:
            calendar.cancel(promise.booking)
        try:
            yield
        finally:
            for promise in lifted:
                claims = [(line, taken) for line, (_, _, taken) in promise.booking.spans]
                promise.booking = calendar.book(promise.start, promise.booking.end, claims, promise=True)

    def would_start(self, ask: Ask) -> bool:
        """Whether it would start now if it asked for this. Call it within `first_in_line`."""
        entry = self._entry_for(replace(self._job, ask=ask))
        if entry.key > self._entry.key and self._loses_its_turn(entry):
            return False
        return not Reasons(self._picture, self._plan).of_policy(entry) and self._starts(entry)

    def _loses_its_turn(self, altered: Entry) -> bool:
        """Whether a change that moves it back puts it behind promises that `first_in_line` does not count."""
        if self._tops_ahead(altered) != self._tops_ahead(self._entry):
            return True
        return self._job.id in self._plan.tops and self._ahead(altered) != self._ahead(self._entry)

    def _starts(self, entry: Entry) -> bool:
        barrier = self._plan.barrier
        if barrier and barrier in self._tops_ahead(self._entry):
            return False
        return find_room(entry.kind, self._window(entry.kind)) is not None

    def _ahead(self, own: Entry) -> list[Entry]:
        """Those before it that have no promise, in order. Of more than MOST_AHEAD, only some."""
        entries = islice(self._each_ahead(self._position(own.kind, own.key)), MOST_AHEAD + 1)
        return sorted(entries, key=lambda entry: self._position(entry.kind, entry.key))

    def _each_ahead(self, position: Position) -> Iterator[Entry]:
        backlog = self._picture.backlog
        for line in backlog.lines.values():
            for kind in line.kinds:
                if self._position(kind, kind.key) >= position:
                    break
                # Down the heap, as far as its keys come first.
                places = [0]
                while places:
                    if (at := places.pop()) < len(kind.heap) and self._position(kind, key := kind.heap[at]) < position:
                        places += (2 * at + 1, 2 * at + 2)
                        entry = backlog.entries.get(key[-1])
                        if entry and entry.key is key and not entry.aside and entry.job is not self._job:
                            yield from [entry] * _copies(entry.job)

    def jobs_ahead(self) -> int:
        """Counted up to one more than MOST_AHEAD."""
        return min(MOST_AHEAD + 1, len(self._ahead(self._entry)) + len(self._tops_ahead(self._entry)))

    def _tops_ahead(self, entry: Entry) -> list[Entry]:
        entries, own = self._picture.backlog.entries, self._position(entry.kind, entry.key)
        tops = [entries[job_id] for job_id in self._plan.tops | self._plan.promises if job_id in entries]
        return [top for top in tops if top.job.id != self._job.id and self._position(top.kind, top.key) < own]

    def start(self) -> Start | None:
        """If jobs run to their walltimes. None if it waits for one that has no walltime, or would never fit."""
        if promise := self._plan.estimate(self._job.id, settled=True):
            return Start(promise[0], "promised")
        picture, bookings, chunks = self._picture, list[Booking](), 0
        ahead, reasons = self._ahead(self._entry), Reasons(self._picture, self._plan)
        if (barrier := self._plan.barrier) and barrier in self._tops_ahead(self._entry):
            ahead.insert(0, barrier)
        complete = len(ahead) <= MOST_AHEAD
        try:
            for entry in ahead:
                if (chunks := chunks + int(entry.kind.ask.totals["nodect"])) > _MOST_CHUNKS:
                    complete = False
                    break
                refusal = reasons.of_policy(entry)
                if not (refusal and refusal.cause != Cause.LIMIT) and (booking := self._book(entry.kind)):
                    bookings.append(booking)
            found = self._entry.kind.demand.is_reachable and earliest_start(picture, self._entry.kind, self._now)
        finally:
            for booking in bookings:
                picture.calendar.cancel(booking)
        return Start(found[0], "estimated" if complete else "earliest") if found and found[0] < SOME_DAY else None

    def _book(self, kind: Kind) -> Booking | None:
        if not (kind.demand.is_reachable and (found := earliest_start(self._picture, kind, self._now))):
            return None
        claims = [*kind.demand.claims(found[1]), *kind.charges]
        return self._picture.calendar.book(found[0], found[0] + kind.demand.lengths[0], claims, promise=True)

    def census(self) -> list[Census]:
        counts, shape = [], self._entry.kind.demand.shape
        for part in shape.parts:
            nodes = {node for host in part.layout.hosts for node in host}
            usable = [node for node in nodes if node.usable]
            seated = [
                node
                for node in usable
                if node.free[0] >= (1 if node.vnode.sharing_for(shape.place.sharing) == "shared" else SEATS)
            ]
            short = Counter(shape.cluster.names[at] for node in seated for at, n in part.needs if node.free[at] < n)
            counts.append(
                Census(len(nodes), len(nodes) - len(usable), len(usable) - len(seated), dict(sorted(short.items())))
            )
        return counts

    def troubles(self) -> dict[str, str]:
        """Why hosts that would suit it have gone out of service."""
        parts = self._entry.kind.demand.shape.parts
        moms = {node.vnode.mom for part in parts for host in part.layout.hosts for node in host if not node.usable}
        return dict(sorted((mom.name, mom.trouble) for mom in moms if mom.trouble))

    @property
    def is_reachable(self) -> bool:
        """Whether it fits the vnodes that are in service, once they are idle."""
        return self._entry.kind.demand.is_reachable

    def in_the_way(self) -> tuple[list[tuple[str, int]], list[tuple[str, int]]]:
        """The reservations and the top jobs that have booked what it could use now, each with its start."""
        kind = self._entry.kind
        until, free = self._now + kind.demand.lengths[1], kind.demand.find(unbooked(self._now)) or []
        vnodes, pools = by_vnode(free).keys(), [budget for budget, _ in kind.charges]
        reservations = [
            (reservation.id, one.start)
            for reservation in self._picture.state.reservations.values()
            if reservation.id != kind.line.queue.reservation
            for one in reservation.occurrences[:1]
            if one.placement and one.start < until
            if not vnodes.isdisjoint(by_vnode(one.placement))
            or any(not pool.entity and reservation.ask.totals.get(pool.resource.name) for pool in pools)
        ]
        tops = [
            (top.job.id, promise.start)
            for top in self._tops_ahead(self._entry)
            if (promise := self._plan.promises.get(top.job.id)) and promise.start < until
            if not vnodes.isdisjoint(by_vnode(promise.placement)) or any(line in pools for line, _ in top.kind.charges)
        ]
        return reservations, tops

    @property
    def barrier(self) -> str:
        """Without backfill: the job that none may pass."""
        return self._plan.barrier.job.id if self._plan.barrier else ""


def _copies(job: Job) -> int:
    return min(MOST_AHEAD + 1, indices.count(job.array.waiting)) if job.array else 1
