"""runone groups: of several jobs, one runs. A group is a number that its members share."""

from qyard.model import errors
from qyard.model.errors import PbsError
from qyard.model.job import ON_NODES, OVER, Job
from qyard.model.request import MANAGER, Caller
from qyard.model.state import State
from qyard.rules import access
from qyard.rules.jobs.transitions import refresh


def has_begun(job: Job) -> bool:
    return job.state in ON_NODES or bool(job.array and job.array.started)


def enrol(state: State, job: Job) -> None:
    """Enter a job's stored membership in the indexes."""
    assert job.runone is not None
    state.runone_groups.setdefault(job.runone, {})[job.id] = None
    state.next_runone = max(state.next_runone, job.runone + 1)
    if has_begun(job):
        state.runone_winners[job.runone] = job.id


def check_join(state: State, caller: Caller, job: Job, others: list[Job]) -> None:
    for other in others:
        access.require_owner(caller, other.owner, MANAGER)
    winners = {_winner(state, member) for member in [job, *others] if member.state not in OVER} - {None}
    if len(winners) > 1:
        raise PbsError(errors.BADDEPEND, "two of the jobs that this would join are already running", attribute="depend")


def _winner(state: State, job: Job) -> str | None:
    if job.runone is None:
        return job.id if has_begun(job) else None
    return state.runone_winners.get(job.runone)


def already_decided(others: list[Job]) -> Job | None:
    """A finished job that ran, or lost to one that ran, leaves a newcomer nothing to compete for."""
    finished = (job for job in others if job.state in OVER)
    return next((job for job in finished if job.runone is not None or job.exit_status is not None), None)


def join(state: State, job: Job, others: list[Job]) -> None:
    """The largest group takes in the rest, so that building a group of any size costs time in proportion."""
    jobs = {member.id: member for member in [job, *others] if member.state not in OVER}
    if len(jobs) < 2:
        return
    groups = {member.runone for member in jobs.values() if member.runone is not None}
    target = max(sorted(groups), key=lambda group: len(state.runone_groups[group]), default=state.next_runone)
    had_winner = target in state.runone_winners
    newcomers = [member for member in jobs.values() if member.runone is None]
    for group in sorted(groups - {target}):
        newcomers += state.jobs_of(state.runone_groups.pop(group))
        state.runone_winners.pop(group, None)
    for member in newcomers:
        member.runone = target
        enrol(state, member)
    gained_winner = not had_winner and target in state.runone_winners
    for member in state.jobs_of(state.runone_groups[target]) if gained_winner else newcomers:
        refresh(state, member)


def leave(state: State, job: Job) -> None:
    """Take out a member that is not running. A group of one is no group."""
    group, job.runone = job.runone, None
    assert group is not None
    members = state.runone_groups[group]
    del members[job.id]
    if len(members) == 1:
        for last in _dissolve(state, group):
            last.runone = None
            refresh(state, last)


def _dissolve(state: State, group: int) -> list[Job]:
    state.runone_winners.pop(group, None)
    return state.jobs_of(state.runone_groups.pop(group))


def update(state: State, job: Job) -> None:
    """A member has started, which holds the others, or has been requeued, which frees them."""
    if job.runone is None:
        return
    if has_begun(job):
        state.runone_winners[job.runone] = job.id
    else:
        del state.runone_winners[job.runone]
    for member in state.jobs_of(state.runone_groups[job.runone]):
        refresh(state, member)


def over(state: State, job: Job) -> list[Job]:
    """A member is about to end. Returns the members that go with it. All of these keep the group's number."""
    if job.runone not in state.runone_groups:
        return []
    assert job.runone is not None
    if state.runone_winners.get(job.runone) == job.id:
        return [member for member in _dissolve(state, job.runone) if member is not job]
    leave(state, job)
    return []
