"""Makes a state from a backup safe to go on from, although the cluster had gone further."""

from collections.abc import Container

from qyard.model.job import ON_NODES, Job
from qyard.model.state import State
from qyard.rules.jobs import holds
from qyard.rules.jobs.transitions import refresh

# Ids and runs that nothing on this host tells of may live on at a MoM, or in users' files. These many are skipped.
SKIPPED_IDS = 1_000_000
_SKIPPED_RUNS = 1000


def rewind(state: State, highest: int, over: Container[str]) -> list[Job]:
    """`highest` and `over` are what the accounting log tells of later times. Returns the jobs that it holds."""
    state.next_number = max(state.next_number, highest + 1) + SKIPPED_IDS
    state.save("numbers", "set aside", state.next_number)
    # Some may have been revoked since.
    for user in state.token_keys:
        state.save("token_key", user, None)
    state.token_keys.clear()
    held = []
    for job in state.jobs.values():
        if job.state in ON_NODES:
            _take_as_launched(job)
        else:
            job.run_number += _SKIPPED_RUNS
        if job.index is None and (job.id in over or not (job.rerunnable or job.run)):
            job.holds = holds.in_order(job.holds + "u")
            if not job.run:
                job.comment = "held at a restore: it may have run, or been deleted, since the backup"
            held.append(job)
            refresh(state, job)
        state.touch(job)
    return held


def _take_as_launched(job: Job) -> None:
    """So that a MoM that does not have the run is not sent it again."""
    assert job.run
    job.run.session = job.run.session or 0
    if crew := job.run.crew:
        crew.launched, crew.joining = True, {}
