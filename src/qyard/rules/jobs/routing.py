"""Moves jobs: qmove, qorder and routing queues."""

from qyard.model import errors
from qyard.model.ask import Ask
from qyard.model.effects import JOB
from qyard.model.errors import PbsError
from qyard.model.job import HELD, WAITING, Job
from qyard.model.queue import Queue
from qyard.model.request import Request
from qyard.model.state import State
from qyard.rules import access, accounting
from qyard.rules.jobs import ending, gates, ids, ledger, runone
from qyard.rules.jobs.transitions import refresh

_RETRY_SECONDS = 30


def move(state: State, request: Request, job: Job) -> None:
    access.require_owner(request.caller, job.owner)
    ids.require_whole(job)
    ids.require_live(job)
    queue = gates.find_queue(state, request.options.get("queue", ""))
    if runone.has_begun(job):
        raise PbsError(errors.BADSTATE, "a job that has started stays in its queue")
    if queue.name != job.queue:
        ask = gates.check_entry(state, queue, job)
        check_routable(state, queue, job)
        state.log(JOB, "Job", job.id, f"Job moved to {queue.name} at request of {request.caller}")
        transfer(state, job, queue, ask)


def reorder(state: State, request: Request) -> None:
    """Two jobs swap places, and queues too if those differ."""
    if len(request.targets) != 2:
        raise PbsError(errors.IVALREQ, "name two jobs")
    first, second = jobs = [ids.find(state, target) for target in request.targets]
    for job in jobs:
        access.require_owner(request.caller, job.owner)
        ids.require_whole(job)
        ids.require_live(job)
        if runone.has_begun(job):
            raise PbsError(errors.BADSTATE, f"{job.id} has started")
    if first.queue != second.queue:
        queues = [state.queues[second.queue], state.queues[first.queue]]
        asks = [gates.check_entry(state, queue, job) for job, queue in zip(jobs, queues, strict=True)]
        for job, queue, ask in zip(jobs, queues, asks, strict=True):
            transfer(state, job, queue, ask)
    first.rank, second.rank = second.rank, first.rank
    for job in jobs:
        refresh(state, job)


def transfer(state: State, job: Job, queue: Queue, ask: Ask) -> None:
    """The job must be off its nodes."""
    for one in [job, *state.jobs_of(state.subjobs.get(job.id, ()))]:
        ledger.tally(state, one, -1)
        one.queue, one.ask, one.qtime = queue.name, ask, int(state.now)
        ledger.tally(state, one, 1)
        refresh(state, one)
    accounting.queued(state, job)


def check_routable(state: State, queue: Queue, job: Job) -> None:
    if queue.routes and queue.settings.flag("started"):
        _destination(state, queue, job, {queue.name})


def _destination(state: State, queue: Queue, job: Job, visited: set[str]) -> tuple[Queue, Ask] | None:
    """The first destination that takes the job, or None if one may later. Raises PbsError if none ever will."""
    reasons, later = [], False
    for name in queue.settings.words("route_destinations"):
        try:
            destination = gates.find_queue(state, name)
            if destination.name in visited:
                raise PbsError(errors.ROUTEREJ, f"{name} would route it in a circle")
            ask = gates.check_entry(state, destination, job, routed=True)
            if not destination.routes or _destination(state, destination, job, visited | {destination.name}):
                return destination, ask
            later = True
        except PbsError as error:
            later = later or error.code in gates.PASSING
            reasons.append(error.hint or error.message)
    if not later:
        raise PbsError(errors.ROUTEREJ, "; ".join(reasons) or f"{queue.name} has no route_destinations")
    return None


def route(state: State, job: Job) -> None:
    """Pass a job on for as long as it is in a routing queue and may go."""
    visited = set()
    while (queue := state.queues[job.queue]).routes and job.id in state.jobs:
        settings = queue.settings
        visited.add(queue.name)
        if lifetime := settings.number("route_lifetime"):
            if job.qtime + lifetime <= state.now:
                ending.abort(state, job, "Time in Route Queue Expired")
                return
            state.wake_at(job.qtime + lifetime, "route job", job.id)
        needed = {HELD: "route_held_jobs", WAITING: "route_waiting_jobs"}.get(job.state, "started")
        if not (settings.flag("started") and settings.flag(needed)):
            return
        try:
            found = _destination(state, queue, job, visited)
        except PbsError as error:
            ending.abort(state, job, f"{error.message}: {error.hint}")
            return
        if found is None:
            pause = settings.number("route_retry_time") or _RETRY_SECONDS
            state.wake_at((state.now // pause + 1) * pause, "route queue", queue.name)
            return
        transfer(state, job, *found)


def route_all(state: State, queue: Queue) -> None:
    if queue.routes:
        for job in sorted(state.jobs_of(queue.jobs), key=lambda job: job.rank):
            route(state, job)
