"""One walk down the waiting jobs: the lines are merged into one order, and kinds known to be refused are skipped."""

from bisect import bisect_left
from heapq import heapify, heappop, heappush, heapreplace
from typing import TYPE_CHECKING

from qyard.model.job import Job
from qyard.sched import gates
from qyard.sched.backlog import Kind, Line, by_key
from qyard.sched.demand import Sieve
from qyard.sched.picture import Picture
from qyard.sched.plan import Plan, Position
from qyard.sched.policy.levels import Level
from qyard.sched.policy.order import Key
from qyard.sched.preempting import level_of
from qyard.sched.vetoes import Vetoes
from qyard.sched.weighing import Cursor, Scales, Steps

if TYPE_CHECKING:
    from qyard.sched.screen import Screen

# How many refused kinds are passed over one by one between two pauses.
_LONGEST_SKIP = 500
# With more kinds than this, a walk of the whole backlog applies each refusal to all of them at once.
MANY_KINDS = 3000
# Where the screen passes over nothing, as with kinds that are over a limit, asking it each time would cost too much.
_SCREEN_EVERY = 16


class Walk:
    def __init__(self, picture: Picture, plan: Plan, vetoes: Vetoes) -> None:
        self._picture, self._plan, self._options = picture, plan, picture.site.options
        self.scales = Scales(picture, plan, vetoes)
        # What this walk's starts change in the order: each queue's turns, and the usage that they are likely to add.
        self._turns: dict[str, int] = {}
        self._expected: dict[str, float] = {}
        self._starts = 0
        self._second_rounds: set[tuple[Line, Level]] = set()
        self._screens: dict[Sieve, Screen] | None = None

    def position(self, line: Line, level: Level, key: Key) -> Position:
        options, queue, normal = self._options, line.queue, self._picture.levels.normal
        urgency = (-level[0], -level[1]) if level > normal or not line.suspended else (-normal[0], 0)
        priority = -queue.priority if options.by_queue or options.round_robin else 0
        turn = (self._turns.get(queue.name, 0), queue.name) if options.round_robin else ()
        share = self._picture.order.standing.rank(line.entity, self._expected) if line.entity else ()
        return not queue.reservation, urgency, not line.suspended, priority, turn, key[0], share, key

    def run(self, starts: dict[Line, Key] | None) -> Steps:
        """Walk every line, or only some, each from a key on."""
        plan, scales, heap = self._plan, self.scales, list[tuple[Position, int, Cursor]]()
        if starts is None and self._picture.backlog.kinds > MANY_KINDS:
            self._screens = {}
        for line in self._picture.backlog.lines.values() if starts is None else starts:
            cursor = self._cursor(line, 0 if starts is None else bisect_left(line.kinds, starts[line], key=by_key))
            if position := self._advance(cursor):
                heap.append((position, self._starts, cursor))
        heapify(heap)
        while heap and not scales.misled:
            position, starts_then, cursor = heap[0]
            if plan.barrier and position > plan.last_top:
                return
            if starts_then == self._starts and cursor.at < len(cursor.line.kinds):
                kind = cursor.line.kinds[cursor.at]
                key = kind.key
                if self._picture.levels.by_soft_limits and self._puts_off(cursor, kind, heap):
                    cursor.at += 1
                elif started := (yield from scales.weigh(cursor, kind, position)):
                    self._count_start(cursor.line, started)
                elif kind.key is key:
                    cursor.at += 1
            # A start can only move lines back, so each is looked at again when it comes first.
            if starts_then != self._starts:
                cursor = self._cursor(cursor.line, cursor.at, cursor.level)
            if following := self._advance(cursor):
                heapreplace(heap, (following, self._starts, cursor))
            else:
                heappop(heap)
            yield None

    def _puts_off(self, cursor: Cursor, kind: Kind, heap: list[tuple[Position, int, Cursor]]) -> bool:
        """A job that would take its owner past a soft limit waits for a second round of its line, at a lower level."""
        line, level = cursor.line, level_of(self._picture, cursor.line, kind)
        if level < cursor.level and (line, level) not in self._second_rounds:
            self._second_rounds.add((line, level))
            heappush(heap, (self.position(line, level, kind.key), -1, self._cursor(line, 0, level)))
        return level < cursor.level

    def _cursor(self, line: Line, at: int, highest: Level | None = None) -> Cursor:
        plan, level = self._plan, level_of(self._picture, line)
        level = min(level, highest or level)
        preempts = level > self.scales.lowest and not (line.suspended or line.queue.reservation)
        sieve = plan.hopeless[level] if preempts else plan.sieve
        return Cursor(line, at, level, preempts, sieve, bool(line.budgets) and line in plan.were_top.values())

    def _advance(self, cursor: Cursor) -> Position | None:
        """Move on to the first kind that is not known to be refused. Returns its position."""
        line, at = cursor.line, cursor.at
        kinds = line.kinds
        if at >= len(kinds) or self._is_shut(cursor):
            return None
        refused = () if self._plan.has_top_place(line.queue) else cursor.sieve.refused
        screen = self._screen(cursor.sieve) if refused else None
        for passed in range(_LONGEST_SKIP):
            if screen and not passed % _SCREEN_EVERY:
                at = screen.skip(line.numbers, at)
            if at == len(kinds):
                break
            kind = kinds[at]
            demand = kind.demand
            if not (demand.bare.smaller in refused or demand.bare in refused or demand in refused):
                over = kind.over
                if not (demand.smaller in refused or (over and over[0].free < over[1] and not cursor.had_top)):
                    break
            at += 1
        cursor.at = at
        return self.position(line, cursor.level, kinds[at].key) if at < len(kinds) else None

    def _screen(self, sieve: Sieve) -> "Screen | None":
        if self._screens is None:
            return None
        if sieve not in self._screens:
            # A short queue never gets here, and so does without numpy.
            from qyard.sched.screen import Screen

            self._screens[sieve] = Screen(self._picture.backlog, sieve)
        return self._screens[sieve]

    def _is_shut(self, cursor: Cursor) -> bool:
        for budget in () if cursor.had_top else cursor.line.budgets:
            full = budget.free[0] <= 0 and not (budget.soft or budget.resource.name)
            if full and (budget.personal or not cursor.preempts):
                return True
        return gates.closed(self._picture, cursor.line, int(self._picture.state.now)) is not None

    def _count_start(self, line: Line, job: Job) -> None:
        picture = self._picture
        if self._options.round_robin:
            self._turns[line.queue.name] = self._turns.get(line.queue.name, 0) + 1
        if line.entity and picture.usage:
            usage = picture.usage.expected(job.ask)
            for member in picture.order.standing.path(line.entity):
                self._expected[member.name] = self._expected.get(member.name, 0.0) + usage
        self._starts += bool(self._turns or self._expected or picture.levels.by_soft_limits)
