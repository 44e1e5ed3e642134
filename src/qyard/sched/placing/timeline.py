"""How much of a vnode, a licence pool or a limit is free, now and at every time to come."""

from bisect import bisect_left, insort
from dataclasses import dataclass, field
from operator import add, sub

from msgspec import Struct

from qyard.model.job import Job
from qyard.model.resources import Resource
from qyard.model.values import Amount

# The length of a job that has no walltime.
FOREVER = 1 << 42
_FRACTIONS = 10**9

Vector = tuple[int, ...]
# Start, end, and what is taken between them.
Span = tuple[int, int, Vector]
Claims = list[tuple["Timeline", Vector]]


def to_units(resource: Resource, amount: Amount) -> int:
    """Amounts are counted in whole numbers, so that taking and giving back never drifts."""
    return round(amount * _FRACTIONS) if resource.type == "float" else int(amount)


def from_units(resource: Resource, units: int) -> Amount:
    return units / _FRACTIONS if resource.type == "float" else units


def covers(room: Vector, need: Vector) -> bool:
    """What is overdrawn does not matter to a request that needs none of it."""
    for have, wanted in zip(room, need, strict=True):  # noqa: SIM110 (a loop takes half the time)
        if have < wanted > 0:
            return False
    return True


@dataclass(slots=True, eq=False)
class Hold:
    """What a job has until it ends: at `end` as far as anyone can tell, and at `limit` at the latest."""

    job: Job
    serial: int
    end: int
    limit: int
    claims: Claims
    # What it was worked out from.
    basis: tuple[object, ...]


@dataclass(slots=True, eq=False)
class Victims:
    """Jobs that could be preempted, each with its turn. One that would be suspended keeps the resources in `kept`."""

    turns: dict[Hold, int]
    suspended: set[Hold] = field(default_factory=set)
    kept: frozenset[str] = frozenset()

    def relief(self, hold: Hold, timeline: "Timeline", taken: Vector) -> Vector:
        return timeline.without(self.kept, taken) if self.kept and hold in self.suspended else taken


class Window(Struct, frozen=True, gc=False):
    """The time that a request must fit in. What is booked to start at `until` or later is left out of account."""

    now: int
    start: int
    until: int
    # Where there are soft walltimes: reservations must also be safe up to this time if all jobs run to their limits.
    limit: int = 0
    # The first `preempted` of these count as gone.
    victims: Victims | None = None
    preempted: int = 0
    # As if there were no jobs or bookings, and as if no vnode were out of service.
    idle: bool = False
    repaired: bool = False
    # For a reservation: no job is counted on to end before its limit.
    firm: bool = False


IDLE = Window(0, 0, 0, idle=True)
AS_BUILT = Window(0, 0, 0, idle=True, repaired=True)


def unbooked(now: int) -> Window:
    """This moment, with only the running jobs in the way."""
    return Window(now, now, 0)


class Timeline:
    """Capacity, less what jobs hold, what reservations have booked and what top jobs have been promised."""

    __slots__ = ("_longest", "capacity", "changes", "free", "held", "names", "promised", "reserved", "usable")

    def __init__(self, names: tuple[str, ...], capacity: Vector, changes: dict["Timeline", bool]) -> None:
        self.names = names
        self.capacity = self.free = capacity
        self.usable = True
        self.held: list[tuple[int, int, Vector, Hold]] = []
        self.reserved: list[Span] = []
        self.promised: list[Span] = []
        self._longest = 0
        # Where it notes that it has changed, with True if it gained room.
        self.changes = changes

    def without(self, names: frozenset[str], taken: Vector) -> Vector:
        return tuple([0 if name in names else n for name, n in zip(self.names, taken, strict=True)])

    def hold(self, hold: Hold, taken: Vector) -> None:
        insort(self.held, (hold.end, hold.serial, taken, hold))
        self.free = tuple(map(sub, self.free, taken))
        self.changes.setdefault(self, False)

    def release(self, hold: Hold) -> None:
        taken = self.held.pop(bisect_left(self.held, (hold.end, hold.serial)))[2]
        self.free = tuple(map(add, self.free, taken))
        self.changes[self] = True

    def book(self, span: Span, promise: bool) -> None:
        if promise:
            self.promised.append(span)
        else:
            insort(self.reserved, span)
            self._longest = max(self._longest, span[1] - span[0])

    def cancel(self, span: Span, promise: bool) -> None:
        if promise:
            self.promised.remove(span)
        else:
            del self.reserved[bisect_left(self.reserved, span)]
        self.changes[self] = True

    def allows(self, need: Vector, window: Window) -> bool:
        return covers(self.room(window), need)

    def room(self, window: Window) -> Vector:
        """The least that is free at any moment of the window."""
        if window.idle:
            return self.capacity
        if not (self.reserved or self.promised or window.victims):
            if window.start <= window.now:
                return self.free
            if not self.held or (self.held[-1][0] <= window.start and not window.firm):
                return self.capacity
        steps = self.steps(window)
        if window.limit and (spans := self._reserved_in(window.start, window.limit)):
            steps += self._steps(window, spans, window.limit, at_worst=True)
        return steps[0][1] if len(steps) == 1 else tuple(map(min, *[level for _, level in steps]))

    def steps(self, window: Window) -> list[tuple[int, Vector]]:
        """What is free at the window's start, and from each later time in it at which that changes."""
        start, until = window.start, window.until
        spans = [span for span in self.promised if span[0] < until and span[1] > start]
        if self.reserved:
            spans += self._reserved_in(start, until)
        return self._steps(window, spans, until if spans else 0, at_worst=window.firm)

    def steady_until(self, window: Window, time: int) -> int:
        """The first moment after `time`, the last of the window's steps, at which there can be more room."""
        spans = self.promised + self._reserved_in(time, time + 1)
        ends = [end for _, end, _ in spans if end > time]
        after = bisect_left(self.held, (time + 1,)) if time > window.now else 0
        return min(ends + [entry[0] for entry in self.held[after : after + 1]], default=time + 1)

    def _reserved_in(self, start: int, until: int) -> list[Span]:
        booked = self.reserved
        near = booked[bisect_left(booked, (start - self._longest,)) : bisect_left(booked, (until,))]
        return [span for span in near if span[1] > start]

    def _steps(self, window: Window, spans: list[Span], until: int, at_worst: bool) -> list[tuple[int, Vector]]:
        start, last = window.start, max(window.start, until - 1)
        events = self._releases(window, last, at_worst)
        for begins, ends, taken in spans:
            events.append((begins, True, taken))
            if ends <= last:
                events.append((ends, False, taken))
        events.sort()
        steps, since, level = [], start, self.free
        for time, takes, amounts in events:
            if time > since:
                steps.append((since, level))
                since = time
            level = tuple(map(sub if takes else add, level, amounts))
        steps.append((since, level))
        return steps

    def _releases(self, window: Window, last: int, at_worst: bool) -> list[tuple[int, bool, Vector]]:
        """A job that should have ended already is taken to end in the next second."""
        victims, soon, events = window.victims, window.now + 1, []
        for end, _, taken, hold in self.held:
            if victims:
                if victims.turns.get(hold, FOREVER) < window.preempted:
                    events.append((0, False, victims.relief(hold, self, taken)))
                    continue
            elif end > last:
                break
            time = hold.limit if at_worst else end
            if time <= last >= soon:
                events.append((time if time > soon else soon, False, taken))
        return events


def all_allow(claims: Claims, window: Window) -> bool:
    return all((line.usable or window.repaired) and line.allows(need, window) for line, need in claims)
