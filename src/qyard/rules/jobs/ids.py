"""Finds the jobs that a user's words name."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from qyard.model import errors, indices
from qyard.model.errors import PbsError
from qyard.model.job import EXPIRED, FINISHED, OVER, QUEUED, Job
from qyard.model.state import State

_ID = re.compile(r"([0-9]{1,10})(?:\[([0-9,:-]*)\])?(?:\.([^@\s]+))?(?:@(\S+))?")


def is_id(text: str) -> bool:
    return bool(_ID.fullmatch(text))


def position(text: str) -> tuple[int, int]:
    """Where an id stands in the order of numbers and indices. The job need not exist."""
    if not (match := _ID.fullmatch(text)) or not (match[2] or "0").isdecimal() or len(match[2] or "") > 10:
        raise PbsError(errors.BADATVAL, f"{text[:80]!r} is not the id of one job")
    return int(match[1]), int(match[2] or -1)


def is_range(job_id: str) -> bool:
    return "[" in job_id and any(mark in job_id.partition("]")[0] for mark in ",-")


def is_here(state: State, server: str | None) -> bool:
    """A server may be named with or without its domain."""
    return not server or server.partition(":")[0].partition(".")[0].lower() == state.name.partition(".")[0].lower()


def full(state: State, text: str) -> str:
    """The id as the server writes it. Text that is not an id of this server comes back as it is."""
    if text in state.jobs or not (match := _ID.fullmatch(text)):
        return text
    number, index, server, via = match.groups()
    if not (is_here(state, server) and is_here(state, via)):
        return text
    return f"{int(number)}{'' if index is None else f'[{index}]'}.{state.name}"


def find_all(state: State, job_id: str) -> Iterator[Job]:
    """The job of a full id, or each subjob of a range. A subjob that has never started is made up on the spot."""
    if job := state.jobs.get(job_id):
        yield job
        return
    parent, asked = whole_and_indices(state, job_id)
    if not asked:
        yield parent
    for index in indices.each(asked):
        yield subjob(state, parent, index)


def whole_and_indices(state: State, job_id: str) -> tuple[Job, indices.Indices]:
    """For a full id that is no live job's: the job or array, and those of its indices that the id names."""
    match = _ID.fullmatch(job_id)
    if not match or match[3] != state.name:
        raise PbsError(errors.UNKJOBID, "" if match else f"{job_id[:80]!r} is not a job id, such as 7 or 7[].server")
    number, index = int(match[1]), match[2]
    parent = state.jobs.get(f"{number}[].{state.name}") or state.archive.job(number)
    if parent is None or (parent.array is None) != (index is None):
        raise PbsError(errors.UNKJOBID, f"the id is '{parent.id}'" if parent else "")
    if not index:
        return parent, []
    assert parent.array
    try:
        asked = indices.common(indices.parse(index), parent.array.submitted)
    except ValueError as error:
        raise PbsError(errors.UNKJOBID, str(error)) from None
    if not asked:
        raise PbsError(errors.UNKJOBID)
    return parent, asked


def find(state: State, text: str) -> Job:
    """One job, which may be over."""
    job_id = full(state, text)
    if is_range(job_id):
        raise PbsError(errors.IVALREQ, "name one job, not a range of subjobs")
    return next(find_all(state, job_id))


def require_live(job: Job) -> None:
    if job.state in OVER:
        raise PbsError(errors.NOHISTARRAYSUBJOB if job.state == EXPIRED else errors.HISTJOBID)


def require_whole(job: Job) -> None:
    if job.index is not None:
        raise PbsError(errors.IVALREQ, f"a subjob follows its array: name '{job.array_id}'")


def subjob(state: State, parent: Job, index: int) -> Job:
    assert parent.array
    if live := state.jobs.get(parent.subjob_id(index)):
        return live
    if indices.contains(parent.array.waiting, index):
        return new_subjob(parent, index)
    over = state.archive.job(parent.number, index)
    if over is None:
        over = new_subjob(parent, index)
        over.deleted = True
    return replace(over, state=FINISHED if parent.state == FINISHED else EXPIRED)


def new_subjob(parent: Job, index: int) -> Job:
    return replace(
        parent,
        id=parent.subjob_id(index),
        index=index,
        state=QUEUED,
        array=None,
        output=parent.output.replace("^array_index^", str(index)),
        error=parent.error.replace("^array_index^", str(index)),
        holds="",
        comment="",
        key="",
        runone=None,
        depend_on=0,
        exit_status=None,
        deleted=False,
    )
