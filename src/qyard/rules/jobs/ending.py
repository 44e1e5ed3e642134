"""How a job comes to be over, or back in its queue, and what that does to the jobs tied to it."""

from collections import deque

from msgspec.structs import replace

from qyard.model import indices, messages
from qyard.model.effects import JOB, JobOver, Over, Send
from qyard.model.job import DELETE as DELETE
from qyard.model.job import EXITING, EXPIRED, FINISHED, ON_NODES, QUEUED, Job
from qyard.model.job import RERUN as RERUN
from qyard.model.messages import Discard, Ended, Kill
from qyard.model.placement import shares
from qyard.model.state import State
from qyard.rules import accounting, mail
from qyard.rules.jobs import crews, dependencies, ledger, runone
from qyard.rules.jobs.transitions import pending_state, refresh, set_accruing, set_state

_MOST_FAILED_STARTS = 20
_STAGEIN_RETRY_SECONDS = 1800


def finish(state: State, job: Job, reason: str = "") -> None:
    """End a job that is off its nodes, and then, without recursion, every job that this rules out."""
    whole = job if job.index is None else state.jobs[job.array_id]
    queue = deque((victim, whole) for victim in _close(state, job, reason))
    while queue:
        victim, culprit = queue.popleft()
        if victim.id in state.jobs:
            reason = _dependency_reason(culprit)
            _note_abort(state, victim, reason)
            queue.extend((next_victim, victim) for next_victim in _close(state, victim, reason))


def abort(state: State, job: Job, reason: str) -> None:
    """The server deletes a job that has not started."""
    _note_abort(state, job, reason)
    finish(state, job, reason)


def turn_away(state: State, job: Job, reason: str) -> None:
    """End a job that was never admitted."""
    _note_abort(state, job, reason)
    job.state, job.ended = FINISHED, int(state.now)
    state.touch(job)
    if not state.server.flag("job_history_enable"):
        state.archive.forget(job.number)


def rule_out(state: State, job: Job, culprit: Job) -> None:
    abort(state, job, _dependency_reason(culprit))


def _dependency_reason(culprit: Job) -> str:
    return f"Job deleted as result of dependency on job {culprit.id}"


def _note_abort(state: State, job: Job, reason: str) -> None:
    job.deleted, job.comment = True, reason
    accounting.record(state, "A", job.id, reason.replace(";", ","))
    state.log(JOB, "Job", job.id, reason)
    mail.about_job(state, job, mail.ABORT, "Aborted by PBS Server", reason)


def _close(state: State, job: Job, reason: str) -> list[Job]:
    """Returns the jobs that can no longer run."""
    if job.index is not None:
        return _close_subjob(state, job, reason)
    for requeued in state.jobs_of(state.subjobs.get(job.id, ())):
        requeued.deleted = True
        _retire(state, requeued, EXPIRED, reason)
    ruled_out = runone.over(state, job)
    dependencies.drop(state, job)
    _retire(state, job, FINISHED, reason)
    if job.array:
        job.array.waiting, job.array.ended = [], job.array.size
    if job.traceless or not state.server.flag("job_history_enable"):
        state.archive.forget(job.number)
    return ruled_out + dependencies.settle(state, job)


def _retire(state: State, job: Job, final: str, reason: str) -> None:
    ledger.retire(state, job)
    job.state, job.ended = final, int(state.now)
    job.mtime = job.ended
    set_accruing(job, False, job.ended)
    state.touch(job)
    state.effects.append(JobOver(job, reason))


def _close_subjob(state: State, job: Job, reason: str) -> list[Job]:
    parent = state.jobs[job.array_id]
    array = parent.array
    assert array
    set_state(state, job, QUEUED)
    _retire(state, job, EXPIRED, reason)
    array.failed |= bool(job.exit_status)
    array.deleted |= job.deleted
    return _count_ended(state, parent, 1)


def _count_ended(state: State, parent: Job, count: int) -> list[Job]:
    array = parent.array
    assert array
    ledger.tally(state, parent, -1)
    array.ended += count
    ledger.tally(state, parent, 1)
    state.touch(parent)
    if array.ended < array.size:
        return []
    if array.started:
        parent.exit_status = 1 if array.failed else 2 if array.deleted else 0
        accounting.ended(state, parent, "E", parent.exit_status)
        mail.about_job(state, parent, mail.END, "Execution terminated", f"Exit_status={parent.exit_status}")
    else:
        parent.deleted = True
    return _close(state, parent, parent.comment if parent.deleted else "")


def drop_waiting(state: State, parent: Job, index: int | None = None) -> None:
    """Delete one of an array's subjobs that are not running, or all of them."""
    array = parent.array
    assert array
    if index is None:
        count, array.waiting = indices.count(array.waiting), []
        requeued = [job for job in state.jobs_of(state.subjobs.get(parent.id, ())) if job.state == QUEUED]
    else:
        count = 1
        indices.remove(array.waiting, index)
        requeued = [job] if (job := state.jobs.get(parent.subjob_id(index))) else []
    for job in requeued:
        job.deleted = True
        _retire(state, job, EXPIRED, "")
    count_dropped(state, parent, count)


def count_dropped(state: State, parent: Job, count: int) -> None:
    """So many subjobs have been taken from those that wait."""
    assert parent.array
    parent.array.deleted |= count > 0
    for victim in _count_ended(state, parent, count):
        if victim.id in state.jobs:
            rule_out(state, victim, parent)


def kill(state: State, job: Job, ending: str, delay: int) -> None:
    """Tell the MoM to end a run. The job stays on its nodes until the MoM says that it has."""
    run = job.run
    assert run
    run.ending = DELETE if DELETE in (ending, run.ending) else ending
    set_state(state, job, EXITING)
    order = Kill(job.id, job.run_number, delay, run.ending == RERUN)
    if run.crew:
        crews.kill(state, job, crews.working(run), order)
    else:
        state.effects.append(Send(run.mom, order))


def give_up(state: State, job: Job, exit_status: int, note: str) -> None:
    """End a run without the MoM's word. Whatever is left of it is killed when the MoM next hears from the server."""
    assert job.run
    run_ended(state, job, Ended(job.id, job.run_number, exit_status, job.run.used, note=note))


def run_ended(state: State, job: Job, report: Ended) -> None:
    run, status = job.run, report.exit_status
    assert run and job.state in ON_NODES
    ledger.occupy(state, job, -1)
    for share in shares(run.placement):
        state.vnodes[share.vnode].last_used = int(state.now)
    state.effects.append(Send(run.mom, Discard(job.id, job.run_number)))
    run.used = report.used or run.used
    if run.crew:
        crews.disband(state, job)
    run.session, run.jobdir = report.session or run.session, report.jobdir or run.jobdir
    if report.note:
        state.log(JOB, "Job", job.id, report.note)
    if "jobobit" in state.hooked:
        state.effects.append(Over(replace(job, state=EXITING, exit_status=status, ended=int(state.now))))

    never_began = report.stagein_failed or status in (messages.RETRY, messages.HOOK_RERUN)
    interrupted = run.ending == RERUN or (job.rerunnable and status in (messages.LOST, messages.NODE_FAILED))
    if run.ending != DELETE and (never_began or interrupted):
        accounting.ended(state, job, "R", messages.RERUN if run.ending == RERUN else status)
        _requeue(state, job, report, never_began and not run.ending)
        return
    job.exit_status, job.stageout_ok = status, report.stageout_ok
    if report.note:
        job.comment = report.note
    accounting.ended(state, job, "E", status)
    _mail_end(state, job, status, report.note)
    finish(state, job, job.comment if job.deleted else "")


def _mail_end(state: State, job: Job, status: int, note: str) -> None:
    assert job.run
    points = job.attrs.get("Mail_Points", "a")
    if mail.END in points:
        used = [f"resources_used.{name}={text}" for name, text in sorted(job.run.used.items())]
        mail.about_job(state, job, mail.END, "Execution terminated", f"Exit_status={status}", *used, note)
    elif status < 0 or note:
        mail.about_job(state, job, mail.ABORT, "Aborted by PBS Server" if status < 0 else "", note)


def _requeue(state: State, job: Job, report: Ended, failed_to_start: bool) -> None:
    whole = job if job.index is None else state.jobs[job.array_id]
    if report.stagein_failed:
        whole.not_before = int(state.now) + _STAGEIN_RETRY_SECONDS
        mail.about_job(state, whole, mail.ABORT, "File stage in failed. The job will be retried later.", report.note)
    job.comment = report.note
    if report.node_fault:
        job.run_count = max(job.run_count - 1, 0)
    elif failed_to_start and job.run_count > _MOST_FAILED_STARTS:
        whole.holds = whole.holds.replace("s", "") + "s"
        whole.comment = f"job held, too many failed attempts to run{report.note and ': '}{report.note}"
    state.log(JOB, "Job", job.id, "Job requeued")
    job.run = None
    set_state(state, job, QUEUED)
    if "min_walltime" in job.ask and "walltime" not in job.given:
        ledger.tally(state, job, -1)
        job.ask = state.asks.of({name: text for name, text in job.ask.items() if name != "walltime"})
        ledger.tally(state, job, 1)
    if whole.array:
        assert job.index is not None
        indices.add(whole.array.waiting, job.index)
        if whole.array.queued < whole.array.size or whole.runone is None:
            refresh(state, whole)
            return
        whole.array.started = 0
    runone.update(state, whole)
    set_state(state, whole, pending_state(state, whole))
