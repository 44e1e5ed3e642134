"""What qrun may start, and the vnodes that it names."""

import re

from qyard.model import errors
from qyard.model.errors import PbsError
from qyard.model.job import PENDING, Job
from qyard.model.placement import Placement, Share
from qyard.model.request import OPERATOR, Caller
from qyard.model.state import State
from qyard.rules import access
from qyard.rules.jobs import ids
from qyard.rules.jobs.transitions import outrun


def check(state: State, caller: Caller, job: Job) -> None:
    """qrun overrules holds, limits and the queue, but not a runone group."""
    access.require_rank(caller, OPERATOR)
    ids.require_live(job)
    if job.array:
        raise PbsError(errors.IVALREQ, f"name subjobs, such as '{job.subjob_id(job.array.submitted[0][0])}'")
    if job.state not in PENDING:
        raise PbsError(errors.BADSTATE)
    if outrun(state, job if job.index is None else state.jobs[job.array_id]):
        raise PbsError(errors.BADSTATE, "another member of its runone group is running")
    if state.queues[job.queue].routes:
        raise PbsError(errors.IVALREQ, f"{job.queue} is a routing queue: qmove the job first")


def read_vnodes(state: State, job: Job, text: str) -> tuple[Placement, list[str]]:
    """What `qrun -H` was given: `(a:ncpus=2+b:ncpus=1)+(c:ncpus=1)`, or only the names of vnodes to choose from."""
    placement = []
    for bracketed, bare in re.findall(r"\(([^()]*)\)|([^()+]+)", text):
        placement.append([_read_share(state, part) for part in (bracketed or bare).split("+")])
    if not any(share.amounts for chunk in placement for share in chunk):
        return [], [share.vnode for chunk in placement for share in chunk]
    if len(placement) != (count := sum(chunk.count for chunk in job.ask.chunks)):
        raise PbsError(errors.BADNODESPEC, f"the job has {count} chunks, and this names {len(placement)}")
    if any(len({state.vnodes[share.vnode].host for share in chunk}) > 1 for chunk in placement):
        raise PbsError(errors.BADNODESPEC, "the vnodes of one chunk must be on one host")
    return placement, []


def _read_share(state: State, text: str) -> Share:
    name, *pairs = text.strip().split(":")
    if name not in state.vnodes:
        raise PbsError(errors.UNKNODE, f"there is no vnode {name!r}")
    amounts = {}
    for typed, _, value in (pair.partition("=") for pair in pairs):
        resource = state.catalog.need(typed)
        try:
            if not resource.used_on_vnode:
                raise ValueError("it is not used up on a vnode")
            amounts[resource.name] = resource.amount(resource.canonical(value))
        except ValueError as error:
            raise PbsError(errors.BADNODESPEC, f"{typed}: {error}") from None
    return Share(name, amounts)
