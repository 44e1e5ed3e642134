"""What the passes since the last release have settled: which demands are refused, and the top jobs' promises."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from qyard.model.placement import Placement
from qyard.sched.backlog import Entry, Kind, Line
from qyard.sched.calendar import SOME_DAY, Booking
from qyard.sched.demand import Sieve
from qyard.sched.picture import Picture
from qyard.sched.placing.timeline import FOREVER, Window
from qyard.sched.policy.levels import Level
from qyard.sched.policy.site import QueueView

# Where a job stands among all that wait. The lowest goes first.
Position = tuple[Any, ...]
# Near a good guess, searching for so few chunks costs less than first narrowing down the time.
_FEW_CHUNKS = 64


@dataclass(slots=True)
class Promise:
    start: int
    placement: Placement
    booking: Booking


def budgets_allow(kind: Kind, window: Window) -> bool:
    return all(budget.allows(amount, window) for budget, amount in kind.charges)


def find_room(kind: Kind, window: Window) -> Placement | None:
    """A placement, if the limits and pools have room in the window too."""
    return kind.demand.find(window) if not kind.charges or budgets_allow(kind, window) else None


def earliest_start(picture: Picture, kind: Kind, now: int, guess: int = 0) -> tuple[int, Placement] | None:
    """The first time after now at which such a job fits the calendar and its queue is open."""
    demand, opening = kind.demand, kind.line.opening
    may_fit = demand.may_fit if demand.is_wide and (not guess or demand.chunks > _FEW_CHUNKS) else None
    start: int | None = now + 1
    while start is not None:
        found = picture.calendar.earliest(now, start, demand.lengths, lambda at: find_room(kind, at), may_fit, guess)
        if found is None or opening.always or (start := opening.next_start(found[0], demand.lengths[1])) == found[0]:
            return found
    return None


class Plan:
    """A promise is worked out only once something depends on it: a later job that fits, or a question."""

    def __init__(self, picture: Picture, earlier: "Plan | None" = None) -> None:
        self._picture = picture
        self.sieve = Sieve()
        # For each level: the demands that cannot be met even by preempting.
        self.hopeless: dict[Level, Sieve] = defaultdict(Sieve)
        self.promises: dict[str, Promise] = {}
        self.earlier: dict[str, Promise] = (earlier.promises if earlier.walked else earlier.earlier) if earlier else {}
        self.tops: dict[str, Line] = {}
        # A top job stays one when a job that backfills brings its owner to a limit.
        self.were_top: dict[str, Line] = (earlier.tops if earlier.walked else earlier.were_top) if earlier else {}
        self.walked: bool = False
        self.owed: deque[Entry] = deque()
        self._places: dict[str, int] = {}
        # The position of the last job that later ones must not delay.
        self.last_top: Position = ()
        # With no backfill: the job that none may pass.
        self.barrier: Entry | None = None
        # When the first promise falls due.
        self.expires = FOREVER

    def has_top_place(self, queue: QueueView) -> bool:
        if not self._picture.site.options.strict_ordering or queue.reservation:
            return False
        return self._places.get(queue.depth_of, 0) < queue.depth or not (queue.depth or queue.depth_of)

    def make_top(self, entry: Entry, position: Position) -> None:
        queue = entry.kind.line.queue
        self.last_top = position
        self.tops[entry.job.id] = entry.kind.line
        if queue.depth:
            self._places[queue.depth_of] = self._places.get(queue.depth_of, 0) + 1
            self.owed.append(entry)
        else:
            self.barrier = entry

    def keep_promises(self) -> Iterator[None]:
        if self.owed:
            yield from self._picture.cluster.look_ahead()
        while self.owed:
            entry, now = self.owed.popleft(), int(self._picture.state.now)
            guess = earlier.start if (earlier := self.earlier.get(entry.job.id)) else 0
            if found := earliest_start(self._picture, entry.kind, now, guess):
                self.promise(entry, *found)
            yield

    def promise(self, entry: Entry, start: int, placement: Placement) -> None:
        demand = entry.kind.demand
        claims = [*demand.claims(placement), *entry.kind.charges]
        booking = self._picture.calendar.book(start, start + demand.lengths[0], claims, promise=True)
        self.promises[entry.job.id] = Promise(start, placement, booking)
        self.expires = min(self.expires, start)

    def estimate(self, job_id: str, settled: bool) -> tuple[int, Placement] | None:
        """While a pass has yet to reach the job, the last pass's answer stands."""
        if self.owed and any(entry.job.id == job_id for entry in self.owed):
            for _ in self.keep_promises():
                if job_id in self.promises:
                    break
        promise = self.promises.get(job_id) or (None if settled else self.earlier.get(job_id))
        return (promise.start, promise.placement) if promise and promise.start < SOME_DAY else None

    def successor(self) -> "Plan":
        """Withdraw the promises, and begin again."""
        for promise in self.promises.values():
            self._picture.calendar.cancel(promise.booking)
        self._picture.backlog.take_back()
        return Plan(self._picture, self)
