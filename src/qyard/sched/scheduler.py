"""The scheduler: it reads the state and its news, and proposes. The rules carry the proposals out."""

from collections.abc import Generator, Iterator

from qyard.model import errors
from qyard.model.errors import PbsError
from qyard.model.job import Job
from qyard.model.placement import Placement
from qyard.model.proposals import Proposal, Start
from qyard.model.state import News, State
from qyard.model.values import Amount
from qyard.sched.backlog import Line
from qyard.sched.booking_desk import BookingDesk
from qyard.sched.config import Policy
from qyard.sched.eligibility import follow_eligibility
from qyard.sched.explain import Inquiry
from qyard.sched.picture import Picture, draw_cluster
from qyard.sched.placing.cluster import Cluster
from qyard.sched.plan import Plan
from qyard.sched.policy.order import Key
from qyard.sched.policy.shares import Standing
from qyard.sched.policy.site import Site
from qyard.sched.preempting import level_of
from qyard.sched.qrun import place_now
from qyard.sched.reasons import Reasons
from qyard.sched.refusal import Cause, Refusal
from qyard.sched.vetoes import Vetoes
from qyard.sched.walk import Walk
from qyard.sched.weighing import Steps

# Keys that drift are worked out again after a second, and a further second for each so many waiting jobs.
_JOBS_PER_SECOND = 1000
# How soon jobs are looked at again that may have drifted over the formula's threshold.
_THRESHOLD_SECONDS = 5


class Scheduler:
    def __init__(self, state: State, policy: Policy) -> None:
        self._state, self._policy = state, policy
        site = Site(state, policy)
        self._deferred: dict[str, Start] = {}
        self._picture = Picture(site, Cluster(state.catalog, site.options, ()), None, self._deferred)
        self._plan = Plan(self._picture)
        self._vetoes = Vetoes(state)
        self._supplied: dict[str, Amount] = {}
        self._redraw = True
        # The taking in of news, which a pass may leave half done and `place` then finishes.
        self._catching_up: Iterator[None] | None = None
        self._laying_out = False
        self._news_taken = 0
        self._unfinished = True
        self._wake_at: float | None = None
        self._next_period: int | None = None
        self._reasons: Reasons | None = None
        self._reasons_outdated = False
        self.desk = BookingDesk(state, self._withdraw_promises)

    def configure(self, policy: Policy) -> None:
        self._policy = policy
        self._redraw = self._unfinished = True

    def supply(self, amounts: dict[str, Amount]) -> None:
        """What the server_dyn_res programs say is free now."""
        self._supplied = amounts
        if self._picture.occupancy.budgets.supply(amounts):
            self._picture.unsettled = self._unfinished = True

    def veto(self, job_id: str, reason: str) -> None:
        """Leave a job alone until it or the policy changes, or for half a minute."""
        if job := self._state.jobs.get(job_id):
            self._vetoes.add(job, reason)
            self._unfinished = True

    def defer(self, start: Start) -> None:
        """The start just proposed is not decided yet. Its resources stay taken until `conclude` is called."""
        self._deferred[start.job] = start
        self._note(start.job)

    def conclude(self, job_id: str) -> None:
        """A deferred start has been carried out, vetoed or dropped."""
        if self._deferred.pop(job_id, None):
            self._note(job_id)

    def _note(self, job_id: str) -> None:
        if job := self._state.jobs.get(job_id):
            self._state.news.jobs[job_id] = job

    def due(self) -> bool:
        wake_at = self._wake_at
        return self._unfinished or bool(self._state.news) or (wake_at is not None and self._state.now >= wake_at)

    def wake_at(self) -> float | None:
        """When a pass is next needed if there is no news."""
        return self._wake_at

    def run(self) -> Iterator[Proposal | None]:
        """One pass. Each proposal must be dealt with before it goes on, and at a None anything else may happen."""
        self._unfinished = True
        for _ in self._catch_up():
            yield None
        news_taken = self._news_taken
        for step in self._pass():
            yield step
            if self._news_taken != news_taken or self._redraw:
                self._picture.unsettled = True
                return

    def comment(self, job: Job) -> str:
        """Why a job waits, or "" if it has not been weighed."""
        picture = self._picture
        if self._vetoes and (reason := self._vetoes.reason(job)) is not None:
            return Refusal(Cause.VETO, text=reason).comment
        if (entry := picture.backlog.entries.get(job.id)) is None or job.id in picture.fresh:
            return ""
        if self._laying_out:
            return entry.kind.comment[1]
        reasons = self._reasons
        if reasons is None or (self._reasons_outdated and self._state.now >= reasons.good_until):
            reasons, self._reasons_outdated = Reasons(picture, self._plan), False
            self._reasons = reasons
        return reasons.comment(entry)

    def estimate(self, job: Job) -> tuple[int, Placement] | None:
        """When and where a top job is to start."""
        if job.id not in self._picture.backlog.entries:
            return None
        return self._plan.estimate(job.id, settled=not self._unfinished)

    def may_have_estimates(self) -> set[str]:
        """No other job has one."""
        return {*self._plan.promises, *self._plan.earlier, *(entry.job.id for entry in self._plan.owed)}

    def explain(self, job: Job) -> Inquiry:
        """For questions about a job that has not started, in an execution queue."""
        return Inquiry(self._current_picture(), self._plan, self._vetoes, job)

    def place(self, job: Job, vnodes: list[str] | None) -> Placement:
        """Where a job can run now, whatever the policy says, on any vnodes or on those named."""
        picture = self._current_picture()
        self._news_taken += 1
        self._withdraw_promises()
        self._unfinished = True
        found = place_now(picture, job, vnodes)
        if isinstance(found, Refusal):
            raise PbsError(errors.RESCUNAV, message=found.comment)
        return found

    def standing(self) -> Standing:
        """The fairshare tree with its usage."""
        return Standing(self._policy.shares, self._state.fairshare)

    def _current_picture(self) -> Picture:
        while self._catching_up or self._state.news or self._redraw:
            self._unfinished = True
            for _ in self._catch_up():
                pass
        return self._picture

    def _catch_up(self) -> Iterator[None]:
        self._catching_up = self._catching_up or self._take_news()
        return self._catching_up

    def _take_news(self) -> Iterator[None]:
        state, picture = self._state, self._picture
        news, state.news = state.news, News()
        self._news_taken += 1
        if self._next_period is not None and state.now >= self._next_period:
            news.policy = picture.unsettled = True
            self._next_period = self._policy.hours.next_change(int(state.now))
        moved = picture.has_moved(news.vnodes)
        if self._redraw or (news.policy and picture.site.is_outdated()) or (moved and not picture.has_its_columns()):
            picture = yield from self._draw_afresh(news)
        else:
            if news.policy and picture.usage:
                picture.order.standing, picture.unsettled = self.standing(), True
            if moved:
                self._plan, self._reasons, self._laying_out = self._plan.successor(), None, True
                yield from picture.lay_out_again(news)
        if self._vetoes:
            picture.unsettled |= self._vetoes.lift(news.jobs, everything=news.policy)
        self.desk.take(news)
        yield from picture.follow(news)
        self._laying_out = False
        if picture is not self._picture:
            picture.occupancy.budgets.supply(self._supplied)
            old, self._picture, self._plan, self._reasons = self._picture, picture, Plan(picture), None
            yield from old.dismantle()
        if picture.order.drifts and state.now >= self._reorder_at():
            picture.order.move_on()
            picture.unsettled = True
            yield from picture.backlog.reorder(picture.order.key)
        yield from picture.backlog.tidy()
        self._catching_up = None

    def _draw_afresh(self, news: News) -> Generator[None, None, Picture]:
        """A picture with no jobs or reservations in it. All that there are go into the news."""
        state, self._redraw = self._state, False
        site = Site(state, self._policy)
        self._next_period = self._policy.hours.next_change(int(state.now))
        cluster = yield from draw_cluster(site)
        picture = Picture(site, cluster, self._picture.usage, self._deferred)
        yield from picture.shapes.prepare()
        news.jobs |= state.jobs
        news.reservations |= state.reservations.keys()
        return picture

    def _reorder_at(self) -> int:
        return self._picture.order.as_of + 1 + len(self._picture.backlog.entries) // _JOBS_PER_SECOND

    def _pass(self) -> Steps:
        picture, state = self._picture, self._state
        if picture.usage:
            yield from self._charge()
        if self.desk.asking:
            yield from self.desk.answer_all(picture)
            if state.news.reservations or state.news.policy:
                return
        if picture.backlog.entries or picture.unsettled:
            walk, starts = self._prepare_walk()
            for step in walk.run(starts):
                yield step
                if step is None and (state.news.policy or state.news.reservations):
                    walk.scales.misled = True
            picture.unsettled |= walk.scales.misled
            if walk.scales.misled:
                return
            self._plan.walked = True
        picture.fresh.clear()
        if picture.counts_eligible_time:
            yield from follow_eligibility(picture)
        self._reasons_outdated = True
        self._unfinished = picture.unsettled or (picture.calendar.gained and bool(picture.backlog.entries))
        self._wake_at = self._next_look()

    def _charge(self) -> Steps:
        picture, state = self._picture, self._state
        if picture.usage and (charge := picture.usage.settle()):
            before = {entity: state.fairshare.get(entity, 1.0) for entity in charge.usage}
            yield charge
            for entity, amount in before.items():
                picture.order.standing.add(entity, state.fairshare.get(entity, 1.0) - amount)
            picture.unsettled = True

    def _withdraw_promises(self) -> None:
        self._plan, self._picture.unsettled = self._plan.successor(), True

    def _prepare_walk(self) -> tuple[Walk, dict[Line, Key] | None]:
        """Only the new jobs need weighing if nothing has been given back, and if they all come after the top jobs."""
        picture, plan = self._picture, self._plan
        ordered_afresh = picture.site.options.round_robin or self._state.now >= plan.expires
        if not (picture.unsettled or picture.calendar.gained or (picture.fresh and ordered_afresh)):
            walk, starts = Walk(picture, plan, self._vetoes), dict[Line, Key]()
            for entry in picture.fresh.values():
                starts[entry.kind.line] = min(entry.key, starts.get(entry.kind.line, entry.key))
            if all(walk.position(line, level_of(picture, line), key) > plan.last_top for line, key in starts.items()):
                return walk, starts
        picture.unsettled = picture.calendar.gained = False
        self._plan = plan.successor()
        return Walk(picture, self._plan, self._vetoes), None

    def _next_look(self) -> float | None:
        picture = self._picture
        times = [self._next_period, self.desk.mend_at, self._vetoes.wake_at()]
        if picture.usage:
            times.append(picture.usage.wake_at())
        if picture.backlog.entries and picture.calendar.overruns:
            times.append(picture.calendar.overruns[0][0])
        if picture.backlog.entries and picture.order.drifts:
            rest = _THRESHOLD_SECONDS if picture.order.threshold is not None else 0
            rest = rest or self._state.server.number("scheduler_iteration") or 600
            times.append(max(self._reorder_at(), picture.order.as_of + rest))
        return min([time for time in times if time is not None], default=None)
