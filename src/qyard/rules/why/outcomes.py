"""Explains a job that has started, or that is over."""

import signal
from collections.abc import Iterator

from qyard.model import messages
from qyard.model.explanation import Explanation, Reason
from qyard.model.job import EXITING, SUSPENDED, Job, Run
from qyard.model.placement import by_vnode
from qyard.rules.jobs.ending import RERUN
from qyard.rules.views.jobs import EXCEEDED
from qyard.rules.why.asker import Asker, command, counted, listed, reason, span

_MISHAPS = {messages.LOST: "Its MoM lost track of it.", messages.NODE_FAILED: "Its node failed."}
_SIGNALLED = 256
_SIGNALS = {int(one): one.name for one in signal.Signals}


def on_nodes(asker: Asker, job: Job) -> Explanation:
    run = job.run
    assert run
    how = {SUSPENDED: "is suspended", EXITING: "is ending"}.get(job.state, "is running")
    began = f"It started {asker.when(run.started)}{_waited(job, run)}."
    summary = f"Job {job.id} {how} on {listed(list(by_vnode(run.placement)))}. {began}"
    return Explanation(job.id, job.state, summary, list(_course(asker, job, run)))


def _waited(job: Job, run: Run) -> str:
    return f", after a wait of {span(run.started - job.ctime)}" if run.started > job.ctime else ""


def _course(asker: Asker, job: Job, run: Run) -> Iterator[Reason]:
    if not asker.state.moms[run.mom].connected:
        yield reason("nodes_down", f"Its MoM on {run.mom} is out of touch, so this may be out of date.")
    if run.ending:
        yield reason("ending", f"It was told to stop, to be {'run again' if run.ending == RERUN else 'deleted'}.")
    elif job.state == EXITING:
        yield reason("ending", "Its script has ended. Its files are being put in place.")
    elif run.preempted_by:
        text = f"It was preempted for {asker.job(run.preempted_by)}, and goes on once its vnodes have room."
        yield reason("preempted", text, jobs=asker.visible(run.preempted_by))
    elif job.state == SUSPENDED and run.wants_resume:
        yield reason("suspended", "It goes on once its vnodes have room.")
    elif job.state == SUSPENDED:
        resume = command("qsig", "-s", "resume", job.id)
        yield reason("suspended", f"It was suspended by hand. An operator can resume it: {resume}", command=resume)
    elif job.ask.walltime is not None:
        end = run.started + run.paused + job.ask.walltime
        yield reason("walltime", f"The end of its walltime is {asker.when(end)}.", time=end)
    if job.run_count > 1:
        yield reason("rerun", f"This is its run number {job.run_count}.", run_count=job.run_count)


def ended(asker: Asker, job: Job) -> Explanation:
    name, when = f"{'Array' if job.array else 'Job'} {job.id}", f" {asker.when(job.ended)}" if job.ended else ""
    if job.run:
        ran = span(max(0, job.ended - job.run.started - job.run.paused))
        where = listed(list(by_vnode(job.run.placement)))
        summary = f"{name} ended{when}. It ran for {ran} on {where}{_waited(job, job.run)}."
    elif job.array and job.array.started:
        summary = f"{name} ended{when}, with its {counted(job.array.size, 'subjob')}."
    else:
        summary = f"{name} was deleted{when}, while it was not running."
    reasons = [] if job.exit_status is None else [reason("exit", _exit(job), exit_status=job.exit_status)]
    if job.stageout_ok is False:
        reasons.append(reason("stageout", "Some of its files could not be staged out."))
    if job.comment:
        reasons.append(reason("deleted" if job.deleted else "comment", job.comment))
    return Explanation(job.id, job.state, summary, reasons)


def _exit(job: Job) -> str:
    status = job.exit_status or 0
    if job.array:
        some = "failed" if job.array.failed else "were deleted"
        return f"Some subjobs {some}: {command('qstat', '-xtf', job.id)}" if status else "Every subjob succeeded."
    if limit := EXCEEDED.get(status):
        return f"It was killed for passing its {limit} of {job.ask.get(limit)}."
    if status > _SIGNALLED:
        return f"It was ended by {_SIGNALS.get(status - _SIGNALLED, f'signal {status - _SIGNALLED}')}."
    if status < 0:
        return _MISHAPS.get(status, f"It could not be run (Exit_status {status}).")
    return f"It failed with exit status {status}. Its standard error is {job.error}" if status else "It succeeded."
