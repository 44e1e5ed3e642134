"""The one way in which a live job changes state, and which state a job that is not running should be in."""

from qyard.model.job import BEGUN, HELD, ON_NODES, QUEUED, WAITING, Job
from qyard.model.state import State
from qyard.rules.jobs import ledger


def set_state(state: State, job: Job, new: str) -> None:
    now = int(state.now)
    if new != job.state:
        ledger.tally(state, job, -1)
        if job.index is None:
            job.state = new
        else:
            _set_subjob_state(state, job, new)
        ledger.tally(state, job, 1)
        set_accruing(job, new in (QUEUED, BEGUN), now)
    job.mtime = now
    state.touch(job)


def _set_subjob_state(state: State, job: Job, new: str) -> None:
    parent = state.jobs[job.array_id]
    ledger.tally(state, parent, -1)
    ledger.count_subjob(state, job, -1)
    job.state = new
    ledger.count_subjob(state, job, 1)
    ledger.tally(state, parent, 1)


def set_accruing(job: Job, accruing: bool, now: int) -> None:
    job.eligible = job.eligible_time(now)
    job.accruing_since = now if accruing else 0


def waits_for_others(state: State, job: Job) -> bool:
    return job.id in state.waits_for or job.depend_on > 0


def outrun(state: State, job: Job) -> bool:
    """Whether another member of its runone group runs."""
    return job.runone is not None and state.runone_winners.get(job.runone, job.id) != job.id


def hold_types(state: State, job: Job) -> str:
    if "s" not in job.holds and (waits_for_others(state, job) or outrun(state, job)):
        return job.holds + "s"
    return job.holds


def pending_state(state: State, job: Job) -> str:
    if hold_types(state, job):
        return HELD
    if job.not_before > state.now:
        state.wake_at(job.not_before, "job", job.id)
        return WAITING
    return BEGUN if job.array and job.array.started else QUEUED


def refresh(state: State, job: Job) -> None:
    """Call this after anything about a job has changed. A subjob that is not running is always Q."""
    if job.state in ON_NODES or job.index is not None:
        set_state(state, job, job.state)
        return
    new = pending_state(state, job)
    if new == QUEUED and job.state != QUEUED:
        job.etime = int(state.now)
    set_state(state, job, new)
    if state.queues[job.queue].routes:
        state.wake_at(state.now, "route job", job.id)
