"""qsig and qmsg, and the suspending and resuming of jobs. A ticket names the MoM's answer."""

import signal as signals

from qyard.model import errors
from qyard.model.effects import JOB, Send
from qyard.model.errors import PbsError
from qyard.model.job import RUNNING, SUSPENDED, Job, Run
from qyard.model.messages import Order, Pause, Signal, Tell
from qyard.model.placement import by_vnode
from qyard.model.request import OPERATOR, Request
from qyard.model.state import State
from qyard.rules import access
from qyard.rules.jobs import crews, ids, ledger
from qyard.rules.jobs.starting import require_room
from qyard.rules.jobs.transitions import set_state

_LIVE = (RUNNING, SUSPENDED)


def signal(state: State, request: Request, job: Job, ticket: int) -> list[str]:
    """For an array, its running subjobs are signalled. Returns the MoM of each order that awaits an answer."""
    caller, name = request.caller, request.options.get("signal") or "TERM"
    access.require_owner(caller, job.owner)
    ids.require_live(job)
    if name in ("suspend", "resume"):
        access.require_rank(caller, OPERATOR)
    jobs = _in_state(state, job, (SUSPENDED,) if name == "resume" else (RUNNING,) if name == "suspend" else _LIVE)
    number = 0 if name in ("suspend", "resume") else _number(name)
    for one in jobs:
        state.log(JOB, "Job", one.id, f"job signaled with {name} by {caller}")
        if name == "resume":
            ask_to_resume(state, one)
        elif name == "suspend":
            suspend(state, one, ticket=ticket)
        else:
            _send(state, one, Signal(one.id, one.run_number, number, ticket))
    return [] if name == "resume" else [mom for one in jobs for mom in crews.staying(_run_of(one))]


def message(state: State, request: Request, job: Job, ticket: int) -> list[str]:
    access.require_owner(request.caller, job.owner)
    ids.require_live(job)
    if job.array:
        raise PbsError(errors.NOSUP, "name one subjob", message="not supported for Array Jobs")
    _in_state(state, job, _LIVE)
    options = request.options
    to_error = "error" in options or "output" not in options
    order = Tell(job.id, job.run_number, options.get("text", ""), "output" in options, to_error, ticket)
    state.effects.append(Send(_run_of(job).mom, order))
    return [_run_of(job).mom]


def _number(name: str) -> int:
    if name.isascii() and name.isdigit() and len(name) < 3 and int(name) < signals.NSIG:
        return int(name)
    full = "SIG" + name.upper().removeprefix("SIG")
    if full == "SIGNULL":
        return 0
    if full not in signals.Signals.__members__:
        raise PbsError(errors.UNKSIG, "give a signal's name or number, suspend or resume")
    return signals.Signals[full].value


def _in_state(state: State, job: Job, states: tuple[str, ...]) -> list[Job]:
    candidates = state.jobs_of(state.subjobs.get(job.id, ())) if job.array else [job]
    if not (jobs := [one for one in candidates if one.state in states]):
        raise PbsError(errors.BADSTATE, f"it must be in state {' or '.join(states)}")
    for one in jobs:
        if (crew := _run_of(one).crew) and not crew.launched:
            raise PbsError(errors.BADSTATE, "its hosts are still setting it up")
        for mom in crews.staying(_run_of(one)):
            if not state.moms[mom].connected:
                raise PbsError(errors.NORELYMOM, f"the MoM on {mom} is down")
    return jobs


def _run_of(job: Job) -> Run:
    assert job.run
    return job.run


def _send(state: State, job: Job, order: Order) -> None:
    crews.send(state, _run_of(job), order)


def suspend(state: State, job: Job, preempted_by: str = "", ticket: int = 0) -> None:
    """A job suspended for another resumes when there is room again. One suspended by hand must be asked to."""
    run = _run_of(job)
    released = state.server.words("restrict_res_to_release_on_suspend")
    ledger.occupy(state, job, -1)
    run.suspended, run.preempted_by, run.wants_resume = int(state.now), preempted_by, bool(preempted_by)
    run.kept = tuple(name for name in job.ask.at_server if name not in released) if released else ()
    ledger.occupy(state, job, 1)
    set_state(state, job, SUSPENDED)
    _send(state, job, Pause(job.id, job.run_number, True, ticket))


def ask_to_resume(state: State, job: Job) -> None:
    """The scheduler resumes it once there is room."""
    _run_of(job).wants_resume = True
    state.touch(job)


def resume(state: State, job: Job) -> None:
    """Raises PbsError if what the job gave up is not free."""
    run = _run_of(job)

    def released(amounts: dict[str, int | float]) -> dict[str, int | float]:
        return {name: amount for name, amount in amounts.items() if name not in run.kept}

    taken = {name: released(amounts) for name, amounts in by_vnode(run.placement).items()}
    require_room(state, job, taken, released(job.ask.at_server), run.exclusive)
    ledger.occupy(state, job, -1)
    run.paused += max(0, int(state.now) - run.suspended)
    run.suspended, run.preempted_by, run.wants_resume, run.kept = 0, "", False, ()
    ledger.occupy(state, job, 1)
    set_state(state, job, RUNNING)
    state.log(JOB, "Job", job.id, "Job resumed")
    _send(state, job, Pause(job.id, job.run_number, False))
