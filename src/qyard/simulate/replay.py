"""The virtual clock. It stands in for the users, who submit, and for the MoMs, which report."""

from collections.abc import Callable
from dataclasses import dataclass
from heapq import heappop, heappush
from math import inf

from msgspec import Struct

from qyard.model import values
from qyard.model.effects import JobOver, Send
from qyard.model.errors import PbsError
from qyard.model.job import QUEUED, RUNNING, SUSPENDED, Job
from qyard.model.messages import Ended, Kill, Launch, Order, Pause
from qyard.model.state import Unsaved
from qyard.rules import clock, proposals
from qyard.rules.jobs import ending, submitting
from qyard.sched.scheduler import Scheduler
from qyard.simulate.setups import Setup
from qyard.simulate.site import Site
from qyard.simulate.workload import Omissions, TraceJob, Workload

# For fairshare: how often running jobs' usage is reported.
_REPORT_SECONDS = 600
# With nothing running or still to come, a job that has not started after this long never will.
_PATIENCE = 40 * 86400
_KILLED = 271
_PROGRESS_STEP = 200


class Result(Struct, gc=False):
    """`wait` is all the time to its end but its last run, so it includes suspensions and runs that were cut short."""

    submitted: int
    wait: int
    seconds: int
    cpus: int


@dataclass(slots=True)
class Outcome:
    name: str
    cpus: int
    results: list[Result]
    # How many jobs were refused, were deleted or never started.
    unfinished: int
    notes: list[str]


def replay(workload: Workload, setup: Setup, progress: Callable[[int], object] = int) -> Outcome:
    """`progress` is told now and then how many jobs have been submitted and dealt with."""
    site = Site(workload, setup)
    run = _Replay(site, progress)
    for job in workload.jobs:
        run.advance(job.submitted)
        run.submit(job)
    run.finish()
    notes = site.notes + site.unknown.notes() + run.unfinished.notes()
    return Outcome(setup.name, site.cpus, run.results, len(run.unfinished), notes)


def recorded(workload: Workload, cpus: int) -> Outcome | None:
    """What really happened, if the trace tells it of nearly every job."""
    jobs = workload.jobs
    results = [Result(job.submitted, job.waited, job.seconds, job.cpus) for job in jobs if job.waited is not None]
    return Outcome("recorded", cpus, results, 0, []) if len(results) >= 0.99 * len(jobs) else None


class _Replay:
    def __init__(self, site: Site, progress: Callable[[int], object]) -> None:
        self._site, self._state, self._progress = site, site.state, progress
        self._scheduler = Scheduler(site.state, site.policy)
        self._traced: dict[str, TraceJob] = {}
        # A heap of when runs end. An entry is void unless `_due` still has that time for the job.
        self._ends: list[tuple[int, int, str]] = []
        self._due: dict[str, int] = {}
        by_share = site.policy.prime.fair_share or site.policy.non_prime.fair_share
        self._reports_usage = by_share or "fairshare_" in site.state.server.text("job_sort_formula")
        self._next_report = 0.0
        self.results: list[Result] = []
        self.unfinished = Omissions()

    def submit(self, job: TraceJob) -> None:
        try:
            self._traced[submitting.submit(self._state, self._site.request(job))] = job
        except PbsError as error:
            self.unfinished.add(f"refused: {error.message}", job.where)

    def advance(self, goal: float) -> None:
        """The scheduler runs once all that happens in a second has happened."""
        state = self._state
        while state.now < goal:
            self._settle()
            state.now = min(goal, max(state.now + 1, self._next_event()))
            if self._reports_usage and state.now >= self._next_report:
                self._report_usage()
            self._end_runs()

    def finish(self) -> None:
        self._settle()
        last_busy = self._state.now
        while self._traced and (when := self._next_event()) < (inf if self._due else last_busy + _PATIENCE):
            last_busy = when if self._due else last_busy
            self.advance(max(when, self._state.now + 1))
            self._settle()
        for job_id, traced in self._traced.items():
            reason = self._scheduler.comment(self._state.jobs[job_id]).partition(" (")[0]
            self.unfinished.add(f"never started: {reason or 'it stayed in its queue'}", traced.where)

    def _next_event(self) -> float:
        state = self._state
        when = min(self._ends[0][0] if self._ends else inf, clock.next_time(state) or inf)
        if wake_at := self._scheduler.wake_at():
            # With no job waiting a pass decides nothing, and only has usage to charge.
            waiting = state.counts[QUEUED] or state.counts[SUSPENDED]
            when = min(when, wake_at if waiting else max(wake_at, self._next_report))
        return when

    def _settle(self) -> None:
        state, scheduler = self._state, self._scheduler
        while True:
            clock.catch_up(state)
            if scheduler.due():
                for proposal in scheduler.run():
                    if proposal:
                        proposals.carry_out(state, proposal)
            elif state.effects:
                self._take_effects()
                self._end_runs()
            else:
                return

    def _take_effects(self) -> None:
        state = self._state
        effects, state.effects, state.unsaved = state.effects, [], Unsaved()
        for effect in effects:
            if isinstance(effect, Send):
                self._obey(effect.order)
            elif isinstance(effect, JobOver):
                self._note_end(effect.job, effect.reason)

    def _obey(self, order: Order) -> None:
        if not isinstance(order, Launch | Pause | Kill) or not (job := self._state.jobs.get(order.job)) or not job.run:
            return
        if job.state == SUSPENDED:
            self._due.pop(job.id, None)
        else:
            end = int(self._state.now) if job.run.ending else job.run.started + job.run.paused + self._length(job)
            if self._due.get(job.id) != end:
                self._due[job.id] = end
                heappush(self._ends, (end, job.number, job.id))

    def _length(self, job: Job) -> int:
        seconds, walltime = self._traced[job.id].seconds, job.ask.walltime
        return seconds if walltime is None else min(seconds, walltime)

    def _end_runs(self) -> None:
        state, ends = self._state, self._ends
        while ends and ends[0][0] <= state.now:
            end, _, job_id = heappop(ends)
            if self._due.get(job_id) == end:
                del self._due[job_id]
                job = state.jobs[job_id]
                assert job.run
                report = Ended(job_id, job.run_number, _KILLED if job.run.ending else 0, self._used(job))
                ending.run_ended(state, job, report)  # on all its hosts at once

    def _used(self, job: Job) -> dict[str, str]:
        if not (self._reports_usage and (run := job.run)):
            return {}
        traced, seconds = self._traced[job.id], (run.suspended or self._state.now) - run.started - run.paused
        return {"cput": values.duration_text(seconds * traced.cpus * traced.efficiency)}

    def _report_usage(self) -> None:
        self._next_report = self._state.now + _REPORT_SECONDS
        for job in self._state.jobs_of(self._due):
            if job.run and job.state == RUNNING:
                job.run.used = self._used(job)

    def _note_end(self, job: Job, reason: str) -> None:
        traced = self._traced[job.id]
        if job.deleted or job.exit_status:
            self.unfinished.add(f"deleted: {reason or 'it was preempted'}", traced.where)
        else:
            seconds = self._length(job)
            self.results.append(Result(traced.submitted, job.ended - traced.submitted - seconds, seconds, traced.cpus))
        del self._traced[job.id]
        if not len(self.results) % _PROGRESS_STEP:
            self._progress(len(self.results) + len(self.unfinished))
