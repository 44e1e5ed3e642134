"""Bounds how much of the server's memory, and of the store's disk, one user's jobs can take.

A usual job counts as one. One with long attributes, a long select or many dependencies counts as several.
"""

from collections import Counter

from qyard.model import bounds, errors
from qyard.model.ask import SCHEDSELECT
from qyard.model.errors import PbsError
from qyard.model.job import Job
from qyard.model.state import State

# What makes a job count once more. A part of a select, like a dependency, takes about 512 bytes.
_BYTES, _PARTS = 4096, 8


def of(state: State, job: Job) -> int:
    text = len(job.output) + len(job.error) + len(job.comment) + job.attrs.size + job.ask.size
    parts = job.ask[SCHEDSELECT].count("+") + len(state.waits_for.get(job.id, ()))
    return 1 + text // _BYTES + parts // _PARTS


def enter(state: State, job: Job) -> None:
    state.footprints[job.owner] += (size := of(state, job))
    if size > 1:
        state.large_jobs[job.id] = size


def leave(state: State, job: Job) -> None:
    state.footprints[job.owner] -= state.large_jobs.pop(job.id, 1)


def remeasure(state: State, job: Job) -> None:
    leave(state, job)
    enter(state, job)


def require_room(state: State, owner: str) -> None:
    if state.footprints[owner] >= bounds.LIVE_JOBS_PER_USER:
        hint = f"{owner} has reached the limit of {bounds.LIVE_JOBS_PER_USER} unfinished jobs"
        raise PbsError(errors.MAXQUED, f"{hint}. A very large job counts as several, and an array as one")
    if state.today != (today := int(state.now) // 86400):
        state.today, state.stored_today = today, Counter()
    if state.stored_today[owner] >= bounds.STORED_BYTES_PER_USER:
        hint = f"{owner} has reached the limit of {bounds.STORED_BYTES_PER_USER} bytes of scripts and environments"
        raise PbsError(errors.MAXQUED, f"{hint} for today (UTC). Keep data in files, and not in the script")


def charge_texts(state: State, owner: str) -> None:
    """Call this after keeping a script or an environment."""
    state.stored_today[owner] += state.archive.take_added()
