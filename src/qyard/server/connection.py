"""Clients' connections: one request at a time, and replies that wait for the commit."""

import asyncio
import logging
from collections import defaultdict
from typing import cast

from qyard import frame
from qyard.model import bounds, errors
from qyard.model.errors import PbsError
from qyard.model.request import Request
from qyard.server.accounts import user_name
from qyard.server.allowances import REPLY_WEIGHT, SMALL_BYTES, TEXT_WEIGHT, Allowances, check_counts, too_much_held
from qyard.server.core import Server
from qyard.server.handlers import HANDLERS, READING
from qyard.server.identity import OWNER, Identity
from qyard.server.reply import refusal
from qyard.server.turns import Metered, Share
from qyard.store.database import StoreError

_FLUSH_SECONDS = 1.0
_LONGEST_COPIED = bounds.REQUEST_TEXT_BYTES + bounds.HOOK_BYTES + frame.HEADER
_log = logging.getLogger("request")


class Connections:
    def __init__(self, server: Server) -> None:
        self.server = server
        self.open: set[Connection] = set()
        self.allowances = Allowances(server.state)
        self.shares: dict[str, Share] = defaultdict(lambda: Share(server.next_slice, lambda: server.slice_number))
        self.owner_name = user_name(OWNER)

    def new(self) -> "Connection":
        return Connection(self)

    async def close(self) -> None:
        failed = not self.server.ended.result()
        for connection in list(self.open):
            connection.close(failed)
        for _ in range(100):
            if self.open:
                await asyncio.sleep(_FLUSH_SECONDS / 100)


class Connection(asyncio.Protocol):
    def __init__(self, connections: Connections) -> None:
        self._all = connections
        self._server = connections.server
        self._inbox = bytearray()
        self._outbox: list[bytes] = []
        self._arrival: asyncio.Future[None] | None = None
        self._awaited = 0
        # Whose allowance it draws on, and how much.
        self._user = ""
        self._request_bytes = self._reply_bytes = 0
        # Root has no share, nor has the only user of a personal cluster: they never wait their turn.
        self._share: Share | None = None
        self._drained = asyncio.Event()
        self._drained.set()
        # Whether it ended with its host's session, so that the command may come back.
        self.cut_off = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._identity = Identity(self._server.state, transport, self._all.owner_name)
        self._all.open.add(self)
        self._task = asyncio.get_running_loop().create_task(Metered(self._serve(), self._charge))

    def _charge(self, seconds: float) -> None:
        if self._share:
            self._share.charge(seconds)

    def connection_lost(self, exc: Exception | None) -> None:
        self.cut_off = exc is not None and self._transport.get_extra_info("origin") is not None
        self._all.open.remove(self)
        self._count_as("")
        self._task.cancel()
        # Its traceback will lead back here, and that cycle would keep a frame or a page until a full collection.
        del self._task

    def pause_writing(self) -> None:
        self._drained.clear()

    def resume_writing(self) -> None:
        self._hold(self._request_bytes, 0)
        self._drained.set()

    def data_received(self, data: bytes) -> None:
        self._inbox += data
        if len(self._inbox) >= self._awaited:
            if self._arrival and not self._arrival.done():
                self._arrival.set_result(None)
            elif len(self._inbox) > SMALL_BYTES:
                self._transport.pause_reading()

    async def _fill(self, size: int) -> None:
        if len(self._inbox) < size:
            self._transport.resume_reading()
            self._awaited, self._arrival = size, asyncio.get_running_loop().create_future()
            await self._arrival
            self._awaited = 0

    async def receive(self) -> tuple[list[str], bytes]:
        if self._request_bytes:
            self._hold(0, self._reply_bytes)
        if len(self._inbox) >= frame.HEADER:
            await self.breathe()
        else:
            await self._fill(frame.HEADER)
            await self._drained.wait()
        size, text = frame.length(self._inbox), int.from_bytes(self._inbox[:4])
        if (weight := size + TEXT_WEIGHT * text) > SMALL_BYTES:
            await self._make_room(size, text, weight)
        await self._fill(size)
        if self._share:
            await self._share.wait()
        self._all.allowances.note_text(text)
        if size > _LONGEST_COPIED:
            return self._hand_over(frame.HEADER + text, size)
        received = frame.decode(self._inbox[:size])
        del self._inbox[:size]
        return received

    def _hand_over(self, start: int, end: int) -> tuple[list[str], bytes]:
        """The inbox itself becomes the frame's data, which at this length can only be a script, and is only read."""
        data, self._inbox = self._inbox, self._inbox[end:]
        fields = frame.decode(data[:start])[0]
        del data[end:], data[:start]
        return fields, cast(bytes, data)

    async def _make_room(self, size: int, text: int, weight: int) -> None:
        """A frame that is refused is dropped as it comes, since its sender reads nothing until it has sent all."""
        if size > frame.LIMIT:
            raise PbsError(errors.PROTOCOL, f"a request may have at most {frame.LIMIT} bytes")
        if text > bounds.REQUEST_TEXT_BYTES:
            error = PbsError(errors.PROTOCOL, f"a request may have {bounds.REQUEST_TEXT_BYTES} bytes beside its script")
        elif self._hold(weight, self._reply_bytes):
            return
        else:
            error = too_much_held()
            self._hold(0, self._reply_bytes)
        while size:
            await self._fill(1)
            del self._inbox[: (dropped := min(size, len(self._inbox)))]
            size -= dropped
        raise error

    def _hold(self, request_bytes: int, reply_bytes: int) -> bool:
        more = request_bytes + reply_bytes - self._request_bytes - self._reply_bytes
        self._request_bytes, self._reply_bytes = request_bytes, reply_bytes
        return self._all.allowances.hold(self._user, more)

    def _count_as(self, user: str) -> None:
        if self._user:
            self._hold(0, 0)
            self._all.allowances.leave(self._user)
        self._user = user
        self._share = None if user in ("", "root") or OWNER else self._all.shares[user]
        if user:
            self._all.allowances.enter(user)

    async def _serve(self) -> None:
        try:
            self._count_as(self._identity.admit())
            while True:
                fields, data = await self.receive()
                try:
                    parts = frame.split_request(fields)
                except ValueError as error:
                    raise PbsError(errors.PROTOCOL, str(error)) from None
                await self._handle(parts, data)
        except PbsError as error:
            self.send(refusal(error))
            self._server.after_commit(self._transport.close)

    async def _handle(
        self, parts: tuple[str, list[str], dict[str, str], list[tuple[str, str, str]]], data: bytes
    ) -> None:
        server, verb = self._server, parts[0]
        state = server.state
        server.begin_turn()
        before = len(state.effects), len(state.unsaved.jobs), len(state.unsaved.records)
        try:
            check_counts(len(parts[1]), len(parts[2]) + len(parts[3]))
            if verb == "as":
                self._count_as(self._identity.vouch(parts[2]))
                self.send(["ok"])
                return
            if (handler := HANDLERS.get(verb)) is None:
                raise PbsError(errors.UNKREQ, f"qyard has no request {verb[:80]!r}")
            if (values := await handler(server, Request(self._identity.caller(), *parts, data), self)) is not None:
                self.send(["ok", *values])
        except PbsError as error:
            self.send(refusal(error))
        except Exception as error:
            _log.exception("The request %s failed", verb)
            if verb not in READING and before != (
                len(state.effects),
                len(state.unsaved.jobs),
                len(state.unsaved.records),
            ):
                server.fail()
            elif isinstance(error, StoreError) and server.home.role:
                self._transport.abort()  # The command will ask the next leader.
            else:
                self.send(refusal(PbsError(errors.INTERNAL, "the server's log has the details")))

    def send(self, fields: list[str], data: bytes = b"") -> None:
        self._queue(frame.encode_joined("\0".join(fields), data))

    def send_rows(self, joined: str) -> None:
        self._queue(frame.encode_joined("rows\0" + joined))

    def _queue(self, data: bytes) -> None:
        if not self._outbox:
            self._server.after_commit(self._flush)
        self._outbox.append(data)

    def _flush(self) -> None:
        frames, self._outbox = self._outbox, []
        if self._transport.is_closing():
            return
        self._transport.write(b"".join(frames))
        if self._drained.is_set():
            return
        if not self._hold(self._request_bytes, REPLY_WEIGHT * self._transport.get_write_buffer_size()):
            _log.warning("A connection of %s is closed: %s", self._user, too_much_held().hint)
            self._transport.abort()

    async def give_way(self) -> None:
        await self._server.next_slice()
        await self._take_turn()

    async def breathe(self) -> None:
        await self._server.next_slice()
        await self._drained.wait()
        await self._take_turn()

    async def _take_turn(self) -> None:
        if self._share:
            await self._share.wait()
        self._server.begin_turn()

    def close(self, failed: bool) -> None:
        self._task.cancel()
        if failed and self._outbox and not self._transport.is_closing():
            hint = "the server could not write its store, so this request may not have taken effect: see its log"
            self._transport.write(frame.encode(refusal(PbsError(errors.SYSTEM, hint))))
        self._transport.close()
