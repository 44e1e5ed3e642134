"""Decides about one waiting job: start it, make way for it, make it a top job, or leave it."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass

from qyard.model.job import RUNNING, Job
from qyard.model.placement import Placement
from qyard.model.proposals import Preempt, Proposal, Resume, Start
from qyard.sched import gates
from qyard.sched.backlog import Entry, Kind, Line
from qyard.sched.calendar import first_true, seconds
from qyard.sched.demand import Demand, Sieve
from qyard.sched.picture import Picture, basis_of, waits
from qyard.sched.placing.shape import Shape
from qyard.sched.placing.timeline import FOREVER, Hold, Window, unbooked
from qyard.sched.plan import Plan, Position, budgets_allow, find_room
from qyard.sched.policy.levels import Level
from qyard.sched.preempting import Preemption
from qyard.sched.vetoes import Vetoes

Steps = Iterator[Proposal | None]
# It returns the job or subjob that has started, if one has.
Weighing = Generator[Proposal | None, None, Job | None]


@dataclass(slots=True, eq=False)
class Cursor:
    """How far a walk has come in one line, and what holds for all of that line's jobs."""

    line: Line
    at: int
    level: Level
    preempts: bool
    # The refusals that are final for its jobs.
    sieve: Sieve
    had_top: bool

    def __lt__(self, other: "Cursor") -> bool:
        """Two rounds of one line may stand at the same position."""
        return self.at < other.at


class Scales:
    def __init__(self, picture: Picture, plan: Plan, vetoes: Vetoes) -> None:
        self._picture, self._plan, self._vetoes = picture, plan, vetoes
        self._state, self._backlog, self._calendar = picture.state, picture.backlog, picture.calendar
        self._preemption: Preemption | None = None
        self.lowest = picture.levels.lowest(picture.occupancy.budgets.soft)
        # The picture has turned out to be behind the state, so the walk must stop for the news.
        self.misled = False

    def weigh(self, cursor: Cursor, kind: Kind, position: Position) -> Weighing:
        """Deal with the kind's first job. If that neither starts nor is set aside, the whole kind is refused."""
        now, plan, entry = int(self._state.now), self._plan, self._backlog.first(kind)
        if kind.mismatch or not (kind.line.suspended or self._is_let_in(kind, now)):
            return None
        was_top = cursor.had_top and entry.job.id in plan.were_top
        kind.over = gates.passed_limit(kind, personal=cursor.preempts) if kind.charges and not was_top else None
        if kind.over or self._passes_over(entry):
            return None
        placement = self._fit(kind, now)
        if placement and plan.owed:
            yield from plan.keep_promises()
            placement = self._fit(kind, int(self._state.now))
        if placement:
            return (yield from self._start(entry, placement))
        if cursor.preempts and not cursor.sieve.refuses(kind.demand):
            yield from plan.keep_promises()
            self._preemption = self._preemption or Preemption(self._picture)
            if way := self._preemption.way_for(kind, cursor.level, cursor.sieve):
                return (yield from self._make_way(entry, position, *way))
        if kind.may_be_top and plan.has_top_place(kind.line.queue) and _will_fit(kind, was_top):
            plan.make_top(entry, position)
            self._backlog.set_aside(entry)
        return None

    def _is_let_in(self, kind: Kind, now: int) -> bool:
        if self._picture.order.is_under_threshold(kind.key):
            return False
        return kind.line.opening.always or not kind.line.opening.refuses(now, kind.demand.lengths[1])

    def _passes_over(self, entry: Entry) -> bool:
        """A job that is vetoed, or has changed since the pass began, is set aside."""
        job = entry.job
        changed = job.id in self._state.news.jobs and not (waits(job) and entry.basis == basis_of(job))
        if passed := changed or self._vetoes.blocks(job):
            self._backlog.set_aside(entry)
        return passed

    def _fit(self, kind: Kind, now: int) -> Placement | None:
        demand, sieve = kind.demand, self._plan.sieve
        if sieve.refuses(demand):
            return None
        window = self._calendar.window(now, now, *demand.lengths)
        if kind.charges and not budgets_allow(kind, window):
            return None
        if not (placement := demand.find(window)):
            sieve.add(self._least_refused(kind, window))
        return placement

    def _least_refused(self, kind: Kind, window: Window) -> Demand | Shape:
        """The less a refusal is about, the more kinds it stands for."""
        demand = kind.demand
        if not self._calendar.bookings:
            return demand.bare
        # Past the last booking that begins in the window, room only grows. So any job that reaches that one fails too.
        reach = max(1, self._calendar.last_start(window.until) + 1 - window.now)
        if reach < demand.lengths[0] // 2 and not (window.limit or kind.line.suspended or kind.line.queue.reservation):
            return Demand(demand.shape, (reach, reach))
        return demand if demand.may_fit(unbooked(window.now)) else demand.bare

    def _start(self, entry: Entry, placement: Placement) -> Weighing:
        job, kind, picture = entry.job, entry.kind, self._picture
        if self._passes_over(entry):
            return None
        started_id = job.subjob_id(job.array.waiting[0][0]) if job.array else job.id
        if kind.line.suspended:
            yield Resume(job.id)
        elif "min_walltime" in kind.ask:
            yield Start(job.id, *self._stretch(kind, placement))
        else:
            yield Start(job.id, placement)
        if job.id in picture.deferred:
            picture.follow_job(job)
            return None
        if not ((started := self._state.jobs.get(started_id)) and started.state == RUNNING):
            return self._note_refusal(entry)
        for changed in (started, job) if job.array else (job,):
            self._state.news.jobs.pop(changed.id, None)
            picture.follow_job(changed)
        return started

    def _note_refusal(self, entry: Entry) -> Job | None:
        self._backlog.set_aside(entry)
        self.misled = self._vetoes.note_refusal(entry.job)
        return None

    def _stretch(self, kind: Kind, placement: Placement) -> tuple[Placement, int | None]:
        """The longest walltime that a shrink-to-fit job can have, and where."""
        now = int(self._state.now)
        least, most = kind.demand.lengths[1], seconds(kind.ask, "max_walltime") or FOREVER
        if deadline := kind.line.opening.deadline(now):
            most = min(most, deadline[0] - now)

        def fit(cut: int) -> Placement | None:
            return find_room(kind, self._calendar.window(now, now, most - cut, most - cut))

        cut, found = first_true(fit, 0, most - least, 0)
        walltime = most - cut if found else least
        return found or placement, walltime if walltime < FOREVER // 4 else None

    def _make_way(self, entry: Entry, position: Position, placement: Placement, methods: dict[Hold, str]) -> Weighing:
        holds = self._calendar.holds
        for hold, method in methods.items():
            if method:
                yield Preempt(hold.job.id, method, entry.job.id)
                self._picture.follow_run(hold.job)
                if holds.get(hold.job.id) is hold:
                    return self._note_refusal(entry)
        if all(method == "S" or hold.job.id not in holds for hold, method in methods.items()):
            return (yield from self._start(entry, placement))
        # Some have yet to end. What the others have freed is kept for it meanwhile.
        self._plan.promise(entry, int(self._state.now), placement)
        self._plan.last_top = max(self._plan.last_top, position)
        self._backlog.set_aside(entry)
        return None


def _will_fit(kind: Kind, was_top: bool) -> bool:
    """Whether it only has to wait for jobs to end. One that is over a limit, or can never run, blocks nobody."""
    for budget, amount in kind.charges:
        if (budget.free if budget.entity and not was_top else budget.capacity) < amount:
            return False
    return kind.demand.is_reachable
