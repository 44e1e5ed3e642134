"""A gateway's way to the server: client/protocol.py over asyncio, in the name of one caller."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable

from qyard import frame
from qyard.client import protocol
from qyard.client.protocol import Attempts, Change, ConnectionLost, Refusal, Reply
from qyard.home import SERVER_SOCKET, Home, SocketAddress

_Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class Upstream:
    """One request at a time. It opens by itself, at first and after a restart of the server.

    Without a user, the caller is the gateway's own account. Without a host, the caller is on the server's.
    """

    def __init__(self, home: Home, user: str = "", host: str = "") -> None:
        self.home = home
        self._caller = {"user": user, "host": host} if user else None
        self._streams: _Streams | None = None
        self._reply: Reply | None = None

    def close(self) -> None:
        if self._streams:
            self._streams[1].close()
        self._streams = self._reply = None

    async def request(
        self,
        verb: str,
        targets: list[str] | None = None,
        options: dict[str, str] | None = None,
        changes: list[Change] | None = None,
        data: bytes = b"",
    ) -> Reply:
        """Raises PbsError if the whole request is refused."""
        attempts = Attempts(self.home, verb, options or {})
        while True:
            with attempts as sent:
                reply = await self._send(protocol.encode_request(verb, targets or [], sent, changes or [], data))
                while await self._next(reply) is not None:
                    pass
                return reply

    async def status(
        self,
        kind: str,
        targets: list[str],
        options: dict[str, str],
        on_refusal: Callable[[Refusal], object],
        conditions: list[Change] | None = None,
    ) -> AsyncGenerator[list[str], None]:
        """The pages of a status reply, as they arrive, and then its refusals."""
        attempts = Attempts(self.home, "status", {"kind": kind, **options})
        while True:
            with attempts as sent:  # Once a page has been passed on, it is too late to ask again.
                reply = await self._send(protocol.encode_request("status", targets, sent, conditions or [], b""))
                page = await self._next(reply)
                break
        while page is not None:
            if page:
                yield page
            page = await self._next(reply)
        for refusal in reply.refusals:
            on_refusal(refusal)

    async def notes(self, verb: str, options: dict[str, str]) -> AsyncGenerator[list[str], None]:
        """The notes of a reply, at the reader's pace."""
        reply = await self._send(protocol.encode_request(verb, [], options, [], b""))
        while (note := await self._next(reply)) is not None:
            yield note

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
                if not protocol.awaits_mom(self.home, error, since):
                    raise protocol.cannot_connect(self.home, error) from None
            await asyncio.sleep(protocol.PAUSE_SECONDS)

    async def _send(self, message: bytes) -> Reply:
        streams = self._streams
        # The rest of a reply that was left unread must not be taken for this one.
        if not streams or streams[0].at_eof() or streams[1].is_closing() or (self._reply and not self._reply.whole):
            streams = await self._open()
        streams[1].write(message)
        self._reply = Reply(self.home.server_name)
        return self._reply

    async def _next(self, reply: Reply) -> list[str] | None:
        """The next note or page, or None at the reply's end."""
        while not reply.whole:
            if (fields := reply.take(await self._receive())) is not None:
                return fields
        return None

    async def _receive(self) -> bytes:
        if not self._streams:
            raise ConnectionLost(self.home.server_name)
        reader = self._streams[0]
        try:
            header = await reader.readexactly(frame.HEADER)
            return header + await reader.readexactly(frame.length(header) - frame.HEADER)
        except (asyncio.IncompleteReadError, ConnectionError):
            self.close()
            raise ConnectionLost(self.home.server_name) from None
        except BaseException:
            self.close()  # The server stops waiting on behalf of a caller who has given up.
            raise
