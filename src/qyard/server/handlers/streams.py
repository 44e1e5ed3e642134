"""`attach` turns a connection into streams to a job's processes, and `release_nodes` gives back some of its hosts."""

import asyncio

from qyard.keeper import duplex
from qyard.model import bounds, errors
from qyard.model.codec import Decoder, encode
from qyard.model.errors import PbsError
from qyard.model.job import SUSPENDED
from qyard.model.messages import Opening, Packet
from qyard.model.request import Request
from qyard.rules.jobs import crews, ids, releasing, tasks, terminals
from qyard.server.core import Server
from qyard.server.handlers import submitting
from qyard.server.handlers.common import Handler
from qyard.server.reply import Reply
from qyard.server.streams import Attachment, Route

# After this much a command waits for the MoM, so that one that ignores its window cannot fill the server's memory.
_UNCONFIRMED_BYTES = 1 << 20
_PACKET_BYTES = 200
_RELEASE_POLL_SECONDS = 0.02
_decode_opening = Decoder[Opening](Opening).decode


async def attach(server: Server, request: Request, reply: Reply) -> list[str]:
    state, target = server.state, "".join(request.targets[:1])
    if is_terminal := "key" in request.options:
        terminals.attach(state, request, job := ids.find(state, target))
    else:
        job = tasks.find_job(state, request.caller, target, request.options.get("run", ""))
    relay = _Relay(server, request, Attachment(job.id, reply), is_terminal)
    reply.send(["note", job.id, str(job.run_number)])
    request.targets = [job.id]
    work = asyncio.create_task(relay.run()), asyncio.create_task(submitting.wait(server, request, reply))
    try:
        done, _ = await asyncio.wait(work, return_when=asyncio.FIRST_COMPLETED)
        status, reason = done.pop().result()
        return [status, job.comment if status.startswith("-") else reason]
    finally:
        for task in work:
            task.cancel()
        if not server.ended.done():
            relay.leave(may_return=reply.cut_off)


class _Relay:
    def __init__(self, server: Server, request: Request, attachment: Attachment, is_terminal: bool) -> None:
        self._server = server
        self._streams = server.moms.streams
        self._caller = request.caller
        self._attachment = attachment
        if is_terminal:
            self._streams.terminals[attachment.job] = attachment
        self._is_terminal = is_terminal

    async def run(self) -> list[str]:
        while True:
            fields, data = await self._attachment.reply.receive()
            try:
                await self._pass_on(*self._read(fields, data))
            except (ValueError, RecursionError) as error:
                raise PbsError(errors.PROTOCOL, f"that is not a packet: {error}") from None

    def _read(self, fields: list[str], data: bytes) -> tuple[str, Packet]:
        host, stream, run, kind, number, seen = fields
        if (stream == duplex.TERMINAL) != self._is_terminal or sum(map(len, fields)) > 1000:
            raise ValueError("it is for another stream")
        if len(data) > (2 * bounds.ENVIRONMENT_BYTES if kind == duplex.OPEN else duplex.CHUNK):
            raise ValueError("it is too long")
        if max(abs(int(text)) for text in (run, number, seen)) > bounds.NUMBER:
            raise ValueError("a number is too large")
        if kind in (duplex.OPEN, duplex.RESIZE):
            opening = _decode_opening(data)
            host, data = self._caller.host if opening.pid else host, encode(opening)
        return host, Packet(self._attachment.job, int(run), stream, kind, int(number), int(seen), data)

    async def _pass_on(self, host: str, packet: Packet) -> None:
        attachment, moms = self._attachment, self._server.moms
        if packet.kind == duplex.OPEN:
            self._open(host, packet)
        if not (route := attachment.routes.get(packet.stream)) or route.run != packet.run:
            return
        if packet.kind == duplex.HANG_UP:
            self._streams.forget(attachment, packet.stream)
        attachment.unconfirmed[route.mom] += len(packet.data) + _PACKET_BYTES
        if attachment.unconfirmed[route.mom] > _UNCONFIRMED_BYTES and self._server.state.moms[route.mom].connected:
            attachment.unconfirmed[route.mom], packet.ticket = 0, next(moms.tickets)
        moms.send(route.mom, packet)
        if packet.ticket:
            await moms.outcome(packet.ticket, [route.mom])

    def _open(self, host: str, packet: Packet) -> None:
        attachment, state = self._attachment, self._server.state
        job = state.jobs.get(packet.job)
        if len(attachment.routes) > bounds.TASKS:
            raise PbsError(errors.RESCUNAV, f"one command may have {bounds.TASKS} tasks at once")
        if not job or not job.run or job.run_number != packet.run:
            problem = "the job's run is over"
        elif job.state == SUSPENDED and not self._is_terminal:
            return  # The command asks again and again.
        elif mom := job.run.mom if self._is_terminal else tasks.mom_for(state, job, host):
            self._streams.open(attachment, packet.stream, Route(mom, packet.run))
            return
        else:
            problem = "it is not one of the job's hosts"
        self._streams.forget(attachment, packet.stream)
        attachment.tell(packet.stream, packet.run, duplex.REFUSED, data=problem.encode())

    def leave(self, may_return: bool) -> None:
        server, attachment = self._server, self._attachment
        server.begin_turn()
        for stream, route in list(attachment.routes.items()):
            if self._streams.forget(attachment, stream) and not may_return:
                server.moms.send(route.mom, Packet(attachment.job, route.run, stream, duplex.HANG_UP))
        if self._streams.terminals.get(attachment.job) is attachment:
            del self._streams.terminals[attachment.job]
            terminals.detach(server.state, attachment.job, may_return)


async def release_nodes(server: Server, request: Request, reply: Reply) -> list[str]:
    """It answers once the hosts are clean, and so free for others. One that is down is not waited for."""
    state = server.state
    job = ids.find(state, "".join(request.targets[:1]))
    leaving, run = releasing.release(state, request, job), job.run
    while job.run is run and any(crews.holds(job, mom) and state.moms[mom].connected for mom in leaving):
        await asyncio.sleep(_RELEASE_POLL_SECONDS)
    return []


HANDLERS: dict[str, Handler] = {"attach": attach, "release_nodes": release_nodes}
