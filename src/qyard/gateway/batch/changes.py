"""Answers the requests that change something, other than a submission."""

from collections.abc import Callable
from typing import Any

from qyard.client.ifl import calls, constants
from qyard.client.ifl.calls import Call, Local
from qyard.client.ifl.structures import each
from qyard.gateway.batch import dis, replies
from qyard.gateway.batch.requests import Kind, Request
from qyard.gateway.upstream import Upstream
from qyard.model import errors
from qyard.model.errors import PbsError

UNANSWERED = (Kind.MODIFY_JOB_UNANSWERED, Kind.RUN_JOB_UNANSWERED)
_WITH_TEXT = (Kind.SUBMIT_RESERVATION, Kind.MODIFY_RESERVATION)
_TRANSFERS = (constants.MGR_CMD_IMPORT, constants.MGR_CMD_EXPORT)


async def answer(upstream: Upstream, local: Local, request: Request) -> bytes:
    values = (await upstream.request(*_call(local, request))).accepted()
    return replies.text(replies.TEXT, " ".join(values)) if request.kind in _WITH_TEXT else replies.DONE


def _call(local: Local, request: Request) -> Call:
    extend = request.extend
    words: list[Any] = [request.kind, *request.body]
    match words:
        case Kind.DELETE_JOB, _, _, job, _:
            return calls.delete(local, [job], extend)
        case (Kind.HOLD_JOB | Kind.RELEASE_JOB) as kind, _, _, job, types:
            make: Callable[..., Call] = calls.hold if kind == Kind.HOLD_JOB else calls.release
            return make(local, job, types and types.value)
        case Kind.MODIFY_JOB | Kind.MODIFY_JOB_UNANSWERED, _, _, job, attributes:
            return calls.alter(local, job, attributes)
        case Kind.MOVE_JOB, job, destination:
            return calls.move(local, job, destination)
        case Kind.ORDER_JOB, job, other:
            return calls.order(local, job, other)
        case Kind.RERUN, job:
            return calls.rerun(local, job, extend)
        case Kind.RUN_JOB | Kind.RUN_JOB_ACKNOWLEDGED | Kind.RUN_JOB_UNANSWERED, job, vnodes, _:
            return calls.run(local, job, vnodes)
        case Kind.SIGNAL_JOB, job, name:
            return calls.signal(local, job, name)
        case Kind.MESSAGE_JOB, job, streams, text:
            return calls.message(local, job, streams, text)
        case Kind.MANAGER, command, _, _, _ if command in _TRANSFERS:
            raise PbsError(errors.NOSUP, "import and export hooks with qyard's own qmgr")
        case Kind.MANAGER, command, kind, name, attributes:
            return calls.manage(local, command, kind, name, attributes)
        case Kind.RELEASE_NODES, job, vnodes:
            return calls.release_nodes(local, job, vnodes, extend)
        case Kind.SHUTDOWN, manner:
            return calls.terminate(manner)
        case Kind.SUBMIT_RESERVATION, _, _, attributes if any(link.name == "qmove" for link in each(attributes)):
            raise PbsError(errors.NOSUP, "use -W qmove with qyard's own pbs_rsub")
        case Kind.SUBMIT_RESERVATION, _, _, _ if "m" in (extend or ""):
            # OpenPBS's pbs_rsub would go on to confirm it itself, and report a failure although it was made.
            raise PbsError(errors.NOSUP, message="Make maintenance reservations with qyard's own pbs_rsub --hosts")
        case Kind.SUBMIT_RESERVATION, _, _, attributes:
            return calls.submit_reservation(attributes, extend)
        case Kind.MODIFY_RESERVATION, _, reservation, attributes:
            return calls.alter_reservation(local, reservation, attributes, extend)
        case Kind.DELETE_RESERVATION, _, _, reservation, _:
            return calls.delete_reservation(local, reservation)
    raise PbsError(errors.NOSUP)


async def delete_list(upstream: Upstream, local: Local, request: Request) -> bytes:
    """qdel takes a job that is not listed for deleted, so a refusal of the whole lists every one."""
    jobs: list[str] = request.body[0]
    try:
        reply = await upstream.request(*calls.delete(local, jobs, request.extend))
        failures = [(refusal.target, refusal.code) for refusal in reply.refusals]
    except PbsError as error:
        failures = [(job, error.code) for job in jobs]
    return replies.listing(replies.DELETE, [dis.string(job) + dis.integer(code) for job, code in failures])
