"""qhold and qrls."""

from qyard.model import errors
from qyard.model.attributes.jobs import JOB
from qyard.model.effects import JOB as JOB_EVENT
from qyard.model.errors import PbsError
from qyard.model.job import Job
from qyard.model.request import MANAGER, OPERATOR, SET, USER, Caller, Request
from qyard.model.state import State
from qyard.rules import access
from qyard.rules.jobs import dependencies, ids, runone
from qyard.rules.jobs.transitions import outrun, refresh

_RANKS = {"u": USER, "o": OPERATOR, "s": MANAGER}


def in_order(letters: str) -> str:
    return "".join([letter for letter in _RANKS if letter in letters])


def require_may_place(caller: Caller, letters: str) -> None:
    for letter in in_order(letters):
        access.require_rank(caller, _RANKS[letter])


def _asked(state: State, request: Request, job: Job) -> str:
    access.require_owner(request.caller, job.owner)
    ids.require_whole(job)
    ids.require_live(job)
    texts: dict[str, str] = {}
    JOB.apply(texts, [("Hold_Types", SET, request.options.get("types") or "u")], USER, state.catalog)
    return in_order(texts["Hold_Types"])


def hold(state: State, request: Request, job: Job) -> None:
    letters = _asked(state, request, job)
    require_may_place(request.caller, letters)
    job.holds = in_order(job.holds + letters)
    state.log(JOB_EVENT, "Job", job.id, f"Holds {letters} set at request of {request.caller}")
    refresh(state, job)


def release(state: State, request: Request, job: Job) -> None:
    """A system hold has up to three causes, lifted one at a time: a manager, a runone group, other dependencies."""
    caller, letters = request.caller, _asked(state, request, job)
    implied = "s" in letters and "s" not in job.holds
    leaves_group = implied and outrun(state, job)
    if leaves_group:
        access.require_owner(caller, job.owner, MANAGER)
    elif implied and caller.rank < MANAGER:
        raise PbsError(errors.PERM, "only a manager lifts a system hold, unless it comes from a runone group")
    require_may_place(caller, letters.replace("s", "") if implied else letters)

    if leaves_group:
        runone.leave(state, job)
    elif implied:
        dependencies.drop(state, job)
    elif "s" in letters:
        job.comment = ""
    job.holds = "".join([letter for letter in job.holds if letter not in letters])
    state.log(JOB_EVENT, "Job", job.id, f"Holds {letters} released at request of {caller}")
    refresh(state, job)
