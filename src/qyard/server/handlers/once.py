"""Carries out a request once, however often it is sent. Its receipt is committed together with its changes."""

from qyard.model import errors
from qyard.model.errors import PbsError
from qyard.model.records import Receipt
from qyard.model.request import Request
from qyard.rules import receipts
from qyard.server.core import Server
from qyard.server.handlers.common import Handler
from qyard.server.reply import Reply

# Doing these again to a target does no harm, so one that was cut short can begin anew.
_RESUMABLE = frozenset({"delete", "hold", "release", "alter", "move", "resv_delete"})
# What a repeated deletion hears of the targets that it has already done.
_GONE = frozenset(map(str, (errors.HISTJOBID, errors.NOHISTARRAYSUBJOB, errors.UNKJOBID, errors.UNKRESVID)))
# A longer answer is not kept, and its request counts as cut short.
_MOST_CHARACTERS = 8192


def once(handler: Handler) -> Handler:
    async def handle(server: Server, request: Request, reply: Reply) -> list[str] | None:
        if not (key := request.options.pop("once", "")):
            return await handler(server, request, reply)
        state, name = server.state, f"{request.caller} {key[:64]!a}"
        if (earlier := state.receipts.get(name)) and earlier.frames:
            for fields in earlier.frames[:-1]:
                reply.send(fields)
            return earlier.frames[-1]
        if earlier and not _is_resumable(request):
            raise PbsError(errors.SYSTEM, "the server was lost in the middle of this, so it may have been carried out")
        unsaid = _GONE if earlier and request.verb in ("delete", "resv_delete") else frozenset()
        begun, recorder = int(state.now), _Recorder(reply, unsaid)
        receipts.put(state, name, Receipt(begun))
        try:
            values = await handler(server, request, recorder)
        except PbsError:
            receipts.drop(state, name)
            raise
        except Exception:
            # Or the receipt would pass for half a change, which has the server recover from its store.
            state.unsaved.records.pop(("receipt", name), None)
            raise
        receipts.expire(state)
        if values is None:
            receipts.drop(state, name)
        elif recorder.keep(values):
            receipts.put(state, name, Receipt(begun, recorder.frames))
        return values

    return handle


def _is_resumable(request: Request) -> bool:
    """A second release of a system hold would lift another of its causes, and a second increment would count."""
    adds = any(operation in ("+=", "-=") for _, operation, _ in request.changes)
    lifts = request.verb == "release" and "s" in request.options.get("types", "")
    return request.verb in _RESUMABLE and not (adds or lifts)


class _Recorder:
    def __init__(self, reply: Reply, unsaid: frozenset[str]) -> None:
        self._reply, self._unsaid = reply, unsaid
        self._room = _MOST_CHARACTERS
        self.frames: list[list[str]] = []
        self.cut_off = False

    def keep(self, fields: list[str]) -> bool:
        self._room -= sum(map(len, fields))
        if self._room >= 0:
            self.frames.append(fields)
        return self._room >= 0

    def send(self, fields: list[str], data: bytes = b"") -> None:
        if not (fields[0] == "fail" and fields[2] in self._unsaid):
            self.keep(fields)
            self._reply.send(fields, data)

    def send_rows(self, joined: str) -> None:
        self._reply.send_rows(joined)

    async def receive(self) -> tuple[list[str], bytes]:
        return await self._reply.receive()

    async def give_way(self) -> None:
        await self._reply.give_way()

    async def breathe(self) -> None:
        await self._reply.breathe()
