"""One walk down the waiting jobs, in order: start what fits, make way for what may preempt, promise the top jobs."""

from bisect import bisect_left
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from heapq import heapify, heappop, heapreplace

from qyard.model.job import Job
from qyard.model.placement import Placement
from qyard.model.proposals import Preempt, Proposal, Resume, Start
from qyard.sched import gates
from qyard.sched.backlog import Entry, Kind, Line, by_key
from qyard.sched.calendar import first_true, seconds
from qyard.sched.demand import Sieve
from qyard.sched.picture import Picture, basis_of, waits
from qyard.sched.placing.timeline import FOREVER, Window
from qyard.sched.plan import Plan, Position, find_room
from qyard.sched.policy.levels import Level
from qyard.sched.policy.order import Key
from qyard.sched.preempting import Preemption, level_of
from qyard.sched.vetoes import Vetoes

Steps = Iterator[Proposal | None]
# How many refused kinds are passed over between two pauses.
_LONGEST_SKIP = 2000


@dataclass(slots=True, eq=False)
class _Cursor:
    line: Line
    at: int
    level: Level
    preempts: bool
    sieve: Sieve
    had_top: bool


class Walk:
    def __init__(self, picture: Picture, plan: Plan, vetoes: Vetoes) -> None:
        self._picture, self._plan, self._vetoes = picture, plan, vetoes
        self._state, self._backlog, self._options = picture.state, picture.backlog, picture.site.options
        self._lowest = picture.levels.lowest(picture.occupancy.budgets.soft)
        self._preemption: Preemption | None = None
        # What this walk's starts change in the order: each queue's turns, and the usage that they are likely to add.
        self._turns: dict[str, int] = {}
        self._expected: dict[str, float] = {}
        # The picture has turned out to be behind the state, and the walk has stopped for the news.
        self.misled = False

    def position(self, line: Line, level: Level, key: Key) -> Position:
        options, queue, normal = self._options, line.queue, self._picture.levels.normal
        urgency = (-level[0], -level[1]) if level > normal or not line.suspended else (-normal[0], 0)
        priority = -queue.priority if options.by_queue or options.round_robin else 0
        turn = (self._turns.get(queue.name, 0), queue.name) if options.round_robin else ()
        share = self._picture.order.standing.rank(line.entity, self._expected) if line.entity else ()
        return not queue.reservation, urgency, not line.suspended, priority, turn, key[0], share, key

    def run(self, starts: dict[Line, Key] | None) -> Steps:
        """Walk every line, or only some, each from a key on."""
        heap = []
        for line in self._backlog.lines.values() if starts is None else starts:
            at = 0 if starts is None else bisect_left(line.kinds, starts[line], key=by_key)
            if position := self._advance(cursor := self._cursor(line, at)):
                heap.append((position, cursor))
        heapify(heap)
        while heap and not self.misled:
            position, cursor = heap[0]
            if self._plan.barrier and position > self._plan.last_top:
                return
            kind = cursor.line.kinds[cursor.at]
            if not self._expected or position == self.position(cursor.line, cursor.level, kind.key):
                key = kind.key
                yield from self._weigh(cursor, kind, position)
                cursor.at += kind.key is key and not self._goes_on(kind, key)
            if following := self._advance(cursor):
                heapreplace(heap, (following, cursor))
            else:
                heappop(heap)
            yield None

    def _goes_on(self, kind: Kind, key: Key) -> bool:
        """Whether an array has just started a subjob, and so has the next to offer."""
        started, self._started = self._started, None
        return started is key

    _started: Key | None = None

    def _cursor(self, line: Line, at: int) -> _Cursor:
        level = level_of(self._picture, line)
        preempts = level > self._lowest and not (line.suspended or line.queue.reservation)
        sieve = self._plan.hopeless.setdefault(level, Sieve()) if preempts else self._plan.sieve
        return _Cursor(line, at, level, preempts, sieve, line in self._plan.were_top.values())

    def _advance(self, cursor: _Cursor) -> Position | None:
        """Move on to the first kind that is not known to be refused. Returns its position."""
        line, at = cursor.line, cursor.at
        kinds = line.kinds
        if at >= len(kinds) or self._is_shut(cursor):
            return None
        refused = () if self._plan.has_top_place(line.queue) else cursor.sieve.refused
        end = min(len(kinds), at + _LONGEST_SKIP)
        while at < end:
            kind = kinds[at]
            demand, over = kind.demand, kind.over
            if not (
                demand in refused
                or demand.smaller in refused
                or (over and over[0].free < over[1] and not cursor.had_top)
            ):
                break
            at += 1
        cursor.at = at
        return self.position(line, cursor.level, kinds[at].key) if at < len(kinds) else None

    def _is_shut(self, cursor: _Cursor) -> bool:
        for budget in () if cursor.had_top else cursor.line.budgets:
            full = budget.free[0] <= 0 and not (budget.soft or budget.resource.name)
            if full and (budget.personal or not cursor.preempts):
                return True
        return gates.closed(self._picture, cursor.line, int(self._state.now)) is not None

    def _weigh(self, cursor: _Cursor, kind: Kind, position: Position) -> Steps:
        """Deal with the kind's first job. If that is left where it is, the whole kind is refused."""
        now, line, plan = int(self._state.now), kind.line, self._plan
        if kind.mismatch or not (line.suspended or self._is_let_in(kind, now)):
            return
        entry = self._backlog.first(kind)
        was_top = cursor.had_top and entry.job.id in plan.were_top
        kind.over = gates.passed_limit(kind, personal=cursor.preempts) if kind.charges and not was_top else None
        if kind.over:
            return
        if (
            not waits(job := entry.job)
            or self._vetoes.blocks(job)
            or (job.id in self._state.news.jobs and entry.basis != basis_of(job))
        ):
            self._backlog.set_aside(entry)
            return
        placement = self._fit(kind, now)
        if placement and plan.owed:
            yield from plan.keep_promises()
            placement = self._fit(kind, int(self._state.now))
        if placement:
            yield from self._start(entry, placement)
        elif cursor.preempts and (yield from self._make_way(cursor, entry, position)):
            pass
        elif kind.may_be_top and plan.has_top_place(line.queue) and _will_fit(kind, was_top):
            plan.make_top(entry, position)
            self._backlog.set_aside(entry)

    def _is_let_in(self, kind: Kind, now: int) -> bool:
        if self._picture.order.is_under_threshold(kind.key):
            return False
        return kind.line.opening.always or not kind.line.opening.refuses(now, kind.demand.lengths[1])

    def _window(self, kind: Kind, now: int) -> Window:
        return self._picture.calendar.window(now, now, *kind.demand.lengths)

    def _fit(self, kind: Kind, now: int) -> Placement | None:
        demand, sieve = kind.demand, self._plan.sieve
        if sieve.refuses(demand):
            return None
        window = self._window(kind, now)
        if kind.charges and not all(budget.allows(amount, window) for budget, amount in kind.charges):
            return None
        if not (placement := demand.find(window)):
            sieve.add(demand)
        return placement

    def _start(self, entry: Entry, placement: Placement) -> Steps:
        job, kind, picture = entry.job, entry.kind, self._picture
        if not waits(job) or entry.basis != basis_of(job):
            self._backlog.set_aside(entry)
            return
        started_id = job.subjob_id(job.array.waiting[0][0]) if job.array else job.id
        if kind.line.suspended:
            yield Resume(job.id)
        else:
            yield (
                Start(job.id, *self._stretch(kind, placement))
                if "min_walltime" in kind.ask
                else Start(job.id, placement)
            )
        started = self._state.jobs.get(started_id)
        if not (started and started.run and started.state == "R"):
            self._backlog.set_aside(entry)
            self.misled = self._vetoes.note_refusal(job)
            return
        for changed in (started, job) if job.array else (job,):
            self._state.news.jobs.pop(changed.id, None)
            picture.follow_job(changed)
        self._started = entry.key
        self._count_start(kind, started)

    def _count_start(self, kind: Kind, job: Job) -> None:
        picture, line = self._picture, kind.line
        if self._options.round_robin:
            self._turns[line.queue.name] = self._turns.get(line.queue.name, 0) + 1
        if line.entity and picture.usage:
            usage = picture.usage.expected(job.ask)
            for member in picture.order.standing.path(line.entity):
                self._expected[member.name] = self._expected.get(member.name, 0.0) + usage
        if picture.levels.by_soft_limits:
            # Jobs that were refused may now preempt this one's owner.
            picture.unsettled |= any(budget.soft and budget.free[0] < 0 for budget in line.budgets)

    def _stretch(self, kind: Kind, placement: Placement) -> tuple[Placement, int | None]:
        """The longest walltime that a shrink-to-fit job can have, and where."""
        now, calendar = int(self._state.now), self._picture.calendar
        least, most = kind.demand.lengths[1], seconds(kind.ask, "max_walltime") or FOREVER
        if deadline := kind.line.opening.deadline(now):
            most = min(most, deadline[0] - now)

        def fit(cut: int) -> Placement | None:
            return find_room(kind, calendar.window(now, now, most - cut, most - cut))

        cut, found = first_true(fit, 0, most - least, 0)
        walltime = most - cut if found else least
        return found or placement, walltime if walltime < FOREVER // 4 else None

    def _make_way(self, cursor: _Cursor, entry: Entry, position: Position) -> Generator[Proposal | None, None, bool]:
        """Returns whether the job has started or is about to."""
        picture, plan, kind = self._picture, self._plan, entry.kind
        level = min(cursor.level, level_of(picture, kind.line, kind))
        if level <= self._lowest or cursor.sieve.refuses(kind.demand):
            return False
        yield from plan.keep_promises()
        self._preemption = self._preemption or Preemption(picture)
        if not (way := self._preemption.way_for(kind, level, now := int(self._state.now))):
            if (
                level == cursor.level
                and "preempt_targets" not in kind.ask
                and _budgets_allow(kind, self._window(kind, now))
            ):
                cursor.sieve.add(kind.demand)
            return False
        placement, methods = way
        for hold, method in methods.items():
            if method:
                yield Preempt(hold.job.id, method, entry.job.id)
                picture.follow_run(hold.job)
                if picture.calendar.holds.get(hold.job.id) is hold:
                    self._backlog.set_aside(entry)
                    self.misled = self._vetoes.note_refusal(entry.job)
                    return True
        if all(hold.job.id not in picture.calendar.holds or method == "S" for hold, method in methods.items()):
            yield from self._start(entry, placement)
        else:
            # Some have yet to end. What the others have freed is kept for it meanwhile.
            plan.promise(entry, now, placement)
            plan.last_top = max(plan.last_top, position)
            self._backlog.set_aside(entry)
        return True


def _budgets_allow(kind: Kind, window: Window) -> bool:
    return all(budget.allows(amount, window) for budget, amount in kind.charges)


def _will_fit(kind: Kind, was_top: bool) -> bool:
    """Whether it only has to wait for jobs to end. One that is over a limit, or can never run, blocks nobody."""
    for budget, amount in kind.charges:
        if (budget.free if budget.entity and not was_top else budget.capacity) < amount:
            return False
    return kind.demand.is_reachable
