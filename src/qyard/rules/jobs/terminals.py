"""An interactive job lasts only as long as its qsub."""

import math

from qyard.model import errors
from qyard.model.effects import JOB
from qyard.model.errors import PbsError
from qyard.model.job import OVER, Job
from qyard.model.request import Request
from qyard.model.state import State
from qyard.rules.jobs import deleting, ledger


def attach(state: State, request: Request, job: Job) -> None:
    """The key of the submission is known only to the qsub that made it."""
    if request.caller.user != job.owner or not job.key or request.options["key"] != job.key:
        raise PbsError(errors.PERM, "only the qsub that submitted a job can be its terminal")
    if not job.interactive:
        raise PbsError(errors.IVALREQ, f"{job.id} is not interactive")
    if job.state not in OVER:
        state.terminals[job.id] = math.inf


def detach(state: State, job_id: str, may_return: bool) -> None:
    if job := state.jobs.get(job_id):
        if may_return:
            ledger.expect_terminal(state, job)
        else:
            _delete(state, job)


def check(state: State, job_id: str) -> None:
    if state.terminals.get(job_id, math.inf) <= state.now:
        _delete(state, state.jobs[job_id])


def _delete(state: State, job: Job) -> None:
    if not job.deleted:
        state.log(JOB, "Job", job.id, "Its qsub has gone")
        deleting.delete_for(state, job, f"{job.owner}@{job.host}")
