"""Carries out what the scheduler proposes, after checking it against the state as it now is."""

from qyard.model import errors
from qyard.model.effects import JOB, SCHEDULER
from qyard.model.errors import PbsError
from qyard.model.job import RUNNING, SUSPENDED, Job
from qyard.model.placement import shares
from qyard.model.proposals import Accrue, Book, Charge, Deny, Preempt, Proposal, Resume, Start
from qyard.model.reservation import Occurrence, Reservation
from qyard.model.state import State
from qyard.rules.jobs import deleting, signalling, starting
from qyard.rules.jobs.transitions import set_accruing
from qyard.rules.reservations import altering, booking, course

DECAYED = " decayed"


def carry_out(state: State, proposal: Proposal, revision: Job | None = None) -> bool:
    """Returns whether the proposal still held. If not, nothing has changed. `revision` is as for `starting.start`."""
    try:
        match proposal:
            case Start():
                _start(state, proposal, revision)
            case Resume():
                signalling.resume(state, _job(state, proposal.job, SUSPENDED))
            case Preempt():
                _preempt(state, proposal)
            case Accrue():
                _accrue(state, proposal)
            case Charge():
                charge(state, proposal.usage, proposal.decayed)
            case Book():
                _book(state, course.need(state, proposal.reservation), proposal.occurrences)
            case Deny():
                _deny(state, course.need(state, proposal.reservation), proposal.reason)
    except PbsError as error:
        state.log(SCHEDULER, "Sched", type(proposal).__name__, f"A proposal no longer holds: {error}")
        return False
    return True


def _job(state: State, job_id: str, expected: str) -> Job:
    if (job := state.jobs.get(job_id)) is None or job.state != expected:
        raise PbsError(errors.BADSTATE, job_id)
    return job


def _start(state: State, proposal: Start, revision: Job | None) -> None:
    job = state.jobs.get(proposal.job)
    if job is None or not job.wants_to_start or not state.queues[job.queue].settings.flag("started"):
        raise PbsError(errors.BADSTATE, proposal.job)
    if len(proposal.placement) != job.ask.totals["nodect"]:
        raise PbsError(errors.BADNODESPEC, proposal.job)
    started(
        state, starting.start(state, job, proposal.placement, f"Scheduler@{state.name}", proposal.walltime, revision)
    )


def started(state: State, job: Job) -> None:
    if job.attrs.get("create_resv_from_job") == "True" and not state.queues[job.queue].reservation:
        try:
            booking.wrap(state, job, {})
        except PbsError as error:
            state.log(JOB, "Job", job.id, f"No reservation was made from the job: {error}")


def _preempt(state: State, proposal: Preempt) -> None:
    job, scheduler = _job(state, proposal.job, RUNNING), f"Scheduler@{state.name}"
    if proposal.method == "R" and not job.rerunnable:
        raise PbsError(errors.NORERUN, job.id)
    state.log(JOB, "Job", job.id, f"Job preempted for {proposal.by}")
    if proposal.method == "S":
        signalling.suspend(state, job, proposal.by)
    elif proposal.method == "R":
        deleting.requeue_for(state, job, scheduler)
    else:
        deleting.delete_for(state, job, scheduler)


def _accrue(state: State, proposal: Accrue) -> None:
    for job_id in proposal.jobs:
        job = state.jobs.get(job_id)
        if job and job.wants_to_start and bool(job.accruing_since) != proposal.eligible:
            set_accruing(job, proposal.eligible, int(state.now))
            state.touch(job)


def charge(state: State, usage: dict[str, float], decayed: float) -> None:
    state.fairshare |= usage
    for entity, amount in usage.items():
        state.save("fairshare", entity, amount)
    if decayed != state.fairshare_decayed:
        state.fairshare_decayed = decayed
        state.save("fairshare", DECAYED, decayed)


def _book(state: State, reservation: Reservation, occurrences: list[Occurrence]) -> None:
    expected = [(one.start, one.end) for one in reservation.occurrences]
    if reservation.change:
        expected[0] = reservation.change.start, reservation.change.end
    chooses = reservation.asap and not reservation.confirmed
    if not chooses and [(one.start, one.end) for one in occurrences] != expected:
        raise PbsError(errors.BADTSPEC, reservation.id)
    for placement in {id(one.placement): one.placement for one in occurrences}.values():
        if not placement or any(share.vnode not in state.vnodes for share in shares(placement)):
            raise PbsError(errors.UNKNODE, reservation.id)
    if not reservation.confirmed:
        booking.confirm(state, reservation, occurrences)
    elif reservation.change:
        altering.confirm(state, reservation, occurrences)
    else:
        reservation.occurrences, reservation.degraded = occurrences, False
        course.save(state, reservation)
        course.log(state, reservation, "Reservation reconfirmed")
        booking.record_in_force(state, reservation)
        state.wake_at(state.now, "degraded", reservation.id)


def _deny(state: State, reservation: Reservation, reason: str) -> None:
    if not reservation.confirmed:
        booking.deny(state, reservation, reason)
    elif reservation.change:
        altering.deny(state, reservation, reason)
