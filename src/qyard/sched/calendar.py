"""One calendar of what running jobs hold, what reservations have booked and what top jobs have been promised."""

import heapq
from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from msgspec.structs import replace

from qyard.model.ask import Ask
from qyard.model.job import Job, Run
from qyard.sched.placing.timeline import FOREVER, Claims, Hold, Span, Timeline, Victims, Window

T = TypeVar("T")

# Jobs without a walltime are taken to end from here on, in the order in which they started. So a top job that waits
# for them is not passed by more of their kind, while jobs that do have a walltime still backfill.
SOME_DAY = FOREVER // 2
# After this many obstacles, such as the occurrences of a standing reservation, the search skips to beyond them all.
_MOST_OBSTACLES = 40


@dataclass(slots=True, eq=False)
class Booking:
    promise: bool
    start: int
    end: int
    spans: list[tuple[Timeline, Span]]


def seconds(ask: Ask, name: str) -> int | None:
    """A duration that is asked for. A job takes at least a second."""
    return min(max(1, int(ask.totals[name])), SOME_DAY // 2) if name in ask else None


class Calendar:
    def __init__(self) -> None:
        self.holds: dict[str, Hold] = {}
        # Something has been given back, so earlier refusals may no longer stand. Its reader resets it.
        self.gained = False
        self._serial = 0
        # The times at which anything ends, and how many things do.
        self._ends: list[int] = []
        self._ending: dict[int, int] = {}
        self._starts: list[int] = []
        self._soft = 0
        # A heap of the times at which jobs pass their soft walltimes.
        self.overruns: list[tuple[int, str]] = []

    def window(
        self, now: int, start: int, duration: int, longest: int, victims: Victims | None = None, preempted: int = 0
    ) -> Window:
        """For a job that is expected to take `duration`, and may take `longest`."""
        limit = start + longest if self._soft or longest > duration else 0
        return Window(now, start, start + duration, limit, victims, preempted)

    def firm(self, window: Window) -> Window:
        """The same window, for a reservation."""
        return replace(window, firm=True) if self._soft else window

    def add_hold(self, job: Job, run: Run, claims: Claims, basis: tuple[object, ...], now: int) -> None:
        self._serial += 1
        begun, walltime = run.started + run.paused, seconds(job.ask, "walltime")
        end = limit = SOME_DAY + self._serial if walltime is None or run.suspended else begun + walltime
        if run.ending:
            end = limit = min(end, now)
        elif not run.suspended and (soft := seconds(job.ask, "soft_walltime")):
            end = min(limit, begun + soft * (max(0, now - begun) // soft + 1))
        hold = self.holds[job.id] = Hold(job, self._serial, end, limit, claims, basis)
        for timeline, taken in claims:
            timeline.hold(hold, taken)
        self._note_end(end)
        if end < limit:
            self._soft += 1
            self._note_end(limit)
            heapq.heappush(self.overruns, (end, job.id))

    def drop_hold(self, hold: Hold) -> None:
        del self.holds[hold.job.id]
        for timeline, _ in hold.claims:
            timeline.release(hold)
        self._forget_end(hold.end)
        if hold.end < hold.limit:
            self._soft -= 1
            self._forget_end(hold.limit)
        self.gained = True

    def book(self, start: int, end: int, claims: Claims, promise: bool = False) -> Booking:
        spans = {taken: (start, end, taken) for _, taken in claims}
        booking = Booking(promise, start, end, [(timeline, spans[taken]) for timeline, taken in claims])
        for timeline, span in booking.spans:
            timeline.book(span, promise)
        self._note_end(end)
        insort(self._starts, start)
        return booking

    def cancel(self, booking: Booking) -> None:
        for timeline, span in booking.spans:
            timeline.cancel(span, booking.promise)
        self._forget_end(booking.end)
        del self._starts[bisect_left(self._starts, booking.start)]

    @property
    def bookings(self) -> int:
        return len(self._starts)

    def last_start(self, before: int) -> int:
        """When the last booking begins of those that begin before that time, or 0."""
        return self._starts[at - 1] if (at := bisect_left(self._starts, before)) else 0

    def _note_end(self, time: int) -> None:
        if not (count := self._ending.get(time, 0)):
            insort(self._ends, time)
        self._ending[time] = count + 1

    def _forget_end(self, time: int) -> None:
        if count := self._ending.pop(time) - 1:
            self._ending[time] = count
        else:
            del self._ends[bisect_left(self._ends, time)]

    def earliest(
        self,
        now: int,
        start: int,
        lengths: tuple[int, int],
        find: Callable[[Window], T | None],
        may_fit: Callable[[Window], bool] | None = None,
        guess: int = 0,
    ) -> tuple[int, T] | None:
        """The first time from `start` on at which `find` succeeds for a job of those lengths, and what it found.

        Leaving out all that is booked to begin after a horizon, room only grows with time, so the first fit can be
        found by bisection. If that is later than where the search began, the horizon moves on and it is tried again.
        """
        duration, longest = lengths
        for obstacle in range(_MOST_OBSTACLES + 1):
            reach = (duration, longest) if obstacle < _MOST_OBSTACLES else (FOREVER << 10, FOREVER << 10)
            horizon = self.window(now, start, *reach)
            if (found := self._first_fit(horizon, find, may_fit, guess)) is None or found[0] == start:
                return found
            start = found[0]
            if not self.bookings:
                break
        return found

    def _first_fit(
        self, horizon: Window, find: Callable[[Window], T | None], may_fit: Callable[[Window], bool] | None, guess: int
    ) -> tuple[int, T] | None:
        ends, start = self._ends, horizon.start
        skipped = bisect_right(ends, start) - 1
        count = len(ends) - skipped

        def at(number: int) -> Window:
            return Window(horizon.now, ends[skipped + number] if number else start, horizon.until, horizon.limit)

        first, hint = 0, max(0, bisect_right(ends, guess) - 1 - skipped)
        if may_fit:
            first = hint = first_true(lambda number: may_fit(at(number)), 0, count, hint)[0]
        number, found = first_true(lambda number: find(at(number)), first, count, hint)
        return (at(number).start, found) if found else None


def first_true(test: Callable[[int], T | None], low: int, high: int, guess: int) -> tuple[int, T | None]:
    """The first number from `low` and below `high` that passes the test, and the test's result. Else (high, None).

    Every number after one that passes must pass too. The nearer the guess, the fewer tests are made.
    """
    result, step, probe, passed, failed = None, 1, min(guess, high - 1), False, False
    while low < high:
        if found := test(probe):
            high, result, passed = probe, found, True
        else:
            low, failed = probe + 1, True
        probe = (low + high) // 2 if passed and failed else max(low, high - step) if passed else low + step - 1
        probe, step = min(probe, high - 1), step * 2
    return high, result
