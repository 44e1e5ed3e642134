"""qterm."""

from qyard.model import errors
from qyard.model.effects import SYSTEM, Send
from qyard.model.errors import PbsError
from qyard.model.job import RUNNING, SUSPENDED
from qyard.model.messages import Stop
from qyard.model.request import OPERATOR, Request
from qyard.model.state import State
from qyard.rules import access
from qyard.rules.jobs import deleting


def prepare(state: State, request: Request) -> None:
    """`quick` leaves jobs running. `delay` requeues those that are rerunnable, and `immediate` also ends the rest."""
    caller, manner = request.caller, request.options.get("manner", "quick")
    access.require_rank(caller, OPERATOR)
    if manner not in ("quick", "delay", "immediate"):
        raise PbsError(errors.IVALREQ, "the manner is quick, delay or immediate")
    state.log(SYSTEM, "Svr", state.name, f"Shutdown request from {caller}, type is {manner}")
    if manner != "quick":
        for job in [job for job in state.jobs.values() if job.state in (RUNNING, SUSPENDED)]:
            if job.rerunnable:
                deleting.requeue_for(state, job, str(caller))
            elif manner == "immediate":
                deleting.delete_for(state, job, str(caller))
    if "moms" in request.options:
        state.effects += [Send(name, Stop()) for name in state.moms]
