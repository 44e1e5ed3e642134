"""A gateway's way to the server: docs/protocol.md over asyncio, in the name of one caller."""

import asyncio
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from typing import TypeVar

from qyard import frame
from qyard.client.connection import (
    Change,
    ConnectionLost,
    Refusal,
    Reply,
    Unreachable,
    cannot_connect,
    encode_request,
    error_of,
)
from qyard.client.retrying import PAUSE_SECONDS, Resends, awaits_mom
from qyard.home import SERVER_SOCKET, Home, SocketAddress

T = TypeVar("T")
_Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class Upstream:
    """One request at a time. It opens by itself, at first and after a restart of the server.

    Without a user, the caller is the gateway's own account. Without a host, the caller is on the server's.
    """

    def __init__(self, home: Home, user: str = "", host: str = "") -> None:
        self.home = home
        self._caller = {"user": user, "host": host} if user else None
        self._streams: _Streams | None = None

    def close(self) -> None:
        if self._streams:
            self._streams[1].close()
        self._streams = None

    async def request(
        self,
        verb: str,
        targets: list[str] | None = None,
        options: dict[str, str] | None = None,
        changes: list[Change] | None = None,
        data: bytes = b"",
        *,
        on_note: Callable[[list[str]], object] | None = None,
    ) -> Reply:
        """Raises PbsError if the whole request is refused."""

        async def ask(sent: dict[str, str]) -> Reply:
            return await self._reply(await self._send(verb, targets or [], sent, changes or [], data), on_note)

        return await self._insist(verb, options or {}, ask)

    async def _insist(self, verb: str, options: dict[str, str], ask: Callable[[dict[str, str]], Awaitable[T]]) -> T:
        resends, lost = Resends(self.home, verb, options), None
        while True:
            try:
                return await ask(resends.options)
            except ConnectionLost as error:
                lost = error
                if not resends.take():
                    raise
            except Unreachable as error:
                raise lost or error from None

    async def _reply(self, reader: asyncio.StreamReader, on_note: Callable[[list[str]], object] | None) -> Reply:
        refusals: list[Refusal] = []
        while True:
            kind, fields, answer = await self._receive(reader)
            if kind == "ok":
                return Reply(fields, answer, refusals)
            if kind == "fail":
                refusals.append(Refusal(*fields))
            elif on_note:
                on_note(fields)

    async def status(
        self,
        kind: str,
        targets: list[str],
        options: dict[str, str],
        on_refusal: Callable[[Refusal], object],
        conditions: list[Change] | None = None,
    ) -> AsyncGenerator[list[str], None]:
        """The pages of a status reply, as they arrive. Whoever stops early must `close` before the next request."""

        async def begin(sent: dict[str, str]) -> tuple[asyncio.StreamReader, tuple[str, list[str], bytes]]:
            reader = await self._send("status", targets, sent, conditions or [], b"")
            return reader, await self._receive(reader)

        reader, received = await self._insist("status", {"kind": kind, **options}, begin)
        refusals: list[Refusal] = []
        while received[0] != "ok":
            if received[0] == "fail":
                refusals.append(Refusal(*received[1]))
            elif received[1]:
                yield received[1]
            received = await self._receive(reader)
        for refusal in refusals:
            on_refusal(refusal)

    async def notes(self, verb: str, options: dict[str, str]) -> AsyncGenerator[list[str], None]:
        """The notes of a reply, at the reader's pace. Whoever stops early must `close`."""
        reader = await self._send(verb, [], options, [], b"")
        while (received := await self._receive(reader))[0] != "ok":
            yield received[1]

    async def _open(self) -> _Streams:
        self.close()
        self._streams = streams = await self._connect()
        if self._caller:
            try:
                await self.request("as", None, self._caller)
            except BaseException:
                self.close()  # Or the next request would be made as the gateway itself.
                raise
        return streams

    async def _connect(self) -> _Streams:
        since = time.monotonic()
        while True:
            try:
                with SocketAddress(self.home.path(SERVER_SOCKET)) as address:
                    return await asyncio.open_unix_connection(address, limit=1 << 20)
            except OSError as error:
                if not awaits_mom(self.home, error, since):
                    raise cannot_connect(self.home, error) from None
            await asyncio.sleep(PAUSE_SECONDS)

    async def _send(
        self, verb: str, targets: list[str], options: dict[str, str], changes: list[Change], data: bytes
    ) -> asyncio.StreamReader:
        message = encode_request(verb, targets, options, changes, data)
        streams = self._streams
        if not streams or streams[0].at_eof() or streams[1].is_closing():
            streams = await self._open()
        streams[1].write(message)
        return streams[0]

    async def _receive(self, reader: asyncio.StreamReader) -> tuple[str, list[str], bytes]:
        try:
            header = await reader.readexactly(frame.HEADER)
            fields, data = frame.decode(header + await reader.readexactly(frame.length(header) - frame.HEADER))
        except (asyncio.IncompleteReadError, ConnectionError):
            self.close()
            raise ConnectionLost(self.home.server_name, "The server closed the connection before it answered") from None
        except BaseException:
            self.close()  # The rest of this reply must not be taken for the next.
            raise
        if (kind := fields.pop(0)) == "error":
            if isinstance(error := error_of(self.home, fields), Unreachable):
                self.close()
            raise error
        return kind, fields, data
