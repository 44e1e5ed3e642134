"""Requests that bring a job, or wait for its end."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from qyard.model import errors
from qyard.model.errors import PbsError
from qyard.model.job import OVER
from qyard.model.request import Request
from qyard.rules import access
from qyard.rules.jobs import footprint, ids, refusing, submitting
from qyard.server.core import Server
from qyard.server.handlers import hooks
from qyard.server.handlers.common import Handler
from qyard.server.reply import Reply
from qyard.store.texts import PIECE_BYTES


async def submit(server: Server, request: Request, reply: Reply) -> list[str]:
    promised = submitting.take_promise(server.state, request)
    with _answerable(server, request, promised):
        if "queuejob" in server.state.hooked and not submitting.screen(server.state, request):
            request = await hooks.queuejob(server, request)
        if "script_follows" in request.options:
            job_id = await _submit_in_two(server, request, reply)
        else:
            if len(request.data) > PIECE_BYTES:
                await _store_script(server, request, reply)
            job_id = submitting.submit(server.state, request, promised)
    if "block" not in request.options:
        return [job_id]
    reply.send(["note", job_id])
    return await _outcome(server, request, job_id)


async def _submit_in_two(server: Server, request: Request, reply: Reply) -> str:
    """The batch protocol names a job before its script is sent."""
    draft = submitting.promise(server.state, request)
    request.options.pop("defaults", None)  # They are settled, and may change before the script is here.
    reply.send(["ok", draft.id, str(draft.number)])
    with _answerable(server, request, draft.number):
        try:
            fields, request.data = await reply.receive()
            server.begin_turn()
            if fields[0] != "script":
                raise PbsError(errors.PROTOCOL, "the job's script must come next")
            if len(request.data) > PIECE_BYTES:
                await _store_script(server, request, reply)
        except asyncio.CancelledError:
            # A gateway that has only lost its way to the server comes back with the script.
            if not (reply.cut_off or server.ended.done()):
                server.begin_turn()
                refusing.keep_as_finished(server.state, request, draft.number, "its script never arrived whole")
            raise
        return submitting.submit(server.state, request, draft.number)


async def _store_script(server: Server, request: Request, reply: Reply) -> None:
    """A long script is committed a piece in each turn, ahead of its job. One that would be refused takes no room."""
    if submitting.screen(server.state, request):
        return
    submitting.check(server.state, request)
    digests = []
    for digest in server.store.texts.keep_in_pieces(request.data):
        digests.append(digest)
        footprint.charge_texts(server.state, request.caller.user)
        await reply.give_way()
    request.stored = " ".join(digests)


@contextmanager
def _answerable(server: Server, request: Request, promised: int | None) -> Iterator[None]:
    """A refusal in here is recorded under the number that was promised, if one was."""
    try:
        yield
    except PbsError as error:
        if promised is not None:
            server.begin_turn()
            cause = f"{error.message}{error.hint and ': '}{error.hint}"
            refusing.keep_as_finished(server.state, request, promised, cause)
        raise


async def renew_promise(server: Server, request: Request, reply: Reply) -> list[str]:
    submitting.renew_promise(server.state, request)
    return []


async def wait(server: Server, request: Request, reply: Reply) -> list[str]:
    return await _outcome(server, request, "".join(request.targets[:1]))


async def _outcome(server: Server, request: Request, target: str) -> list[str]:
    job = ids.find(server.state, target)
    access.require_sight(server.state, request.caller, job.owner)
    if job.state not in OVER:
        # A subjob that never starts, as its whole array is deleted, is heard of only through the array.
        over = (await server.job_ends.next(job.id, job.array_id)).job
        job = over if over.id == job.id else ids.subjob(server.state, over, job.index or 0)
    return ["" if job.exit_status is None else str(job.exit_status), job.comment if job.deleted else ""]


HANDLERS: dict[str, Handler] = {"submit": submit, "renew_promise": renew_promise, "wait": wait}
