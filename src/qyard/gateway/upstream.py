"""A gateway's way to the server: docs/protocol.md over asyncio, in the name of one caller."""

import asyncio
from collections.abc import AsyncGenerator, Callable

from qyard import frame
from qyard.client.connection import Change, ConnectionLost, Refusal, Reply, Unreachable
from qyard.home import SERVER_SOCKET, Home, SocketAddress
from qyard.model import errors
from qyard.model.errors import PbsError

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
        reader = await self._send(verb, targets or [], options or {}, changes or [], data)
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
        reader = await self._send("status", targets, {"kind": kind, **options}, conditions or [], b"")
        refusals: list[Refusal] = []
        while (received := await self._receive(reader))[0] != "ok":
            if received[0] == "fail":
                refusals.append(Refusal(*received[1]))
            elif received[1]:
                yield received[1]
        for refusal in refusals:
            on_refusal(refusal)

    async def notes(self, verb: str, options: dict[str, str]) -> AsyncGenerator[list[str], None]:
        """The notes of a reply, at the reader's pace. Whoever stops early must `close`."""
        reader = await self._send(verb, [], options, [], b"")
        while (received := await self._receive(reader))[0] != "ok":
            yield received[1]

    async def _open(self) -> _Streams:
        self.close()
        try:
            with SocketAddress(self.home.path(SERVER_SOCKET)) as address:
                self._streams = streams = await asyncio.open_unix_connection(address, limit=1 << 20)
        except OSError as error:
            cause = "Connection refused" if isinstance(error, FileNotFoundError) else str(error.strerror)
            raise Unreachable(self.home.server_name, cause) from None
        if self._caller:
            try:
                await self.request("as", None, self._caller)
            except BaseException:
                self.close()  # Or the next request would be made as the gateway itself.
                raise
        return streams

    async def _send(
        self, verb: str, targets: list[str], options: dict[str, str], changes: list[Change], data: bytes
    ) -> asyncio.StreamReader:
        try:
            message = frame.encode(frame.join_request(verb, targets, options, changes), data)
        except ValueError as error:
            raise PbsError(errors.BADATVAL, str(error)) from None
        if len(message) > frame.LIMIT:
            raise PbsError(errors.PROTOCOL, f"a request may hold at most {frame.LIMIT >> 20} MiB")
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
            raise PbsError(int(fields[0]), fields[2], message=fields[1], attribute=fields[3])
        return kind, fields, data
