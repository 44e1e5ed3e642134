"""On a host of a cluster: the session with the leader, and the socket whose commands are passed on to it."""

import asyncio
import logging
import os
import socket
from collections import Counter
from typing import cast

from qyard import frame
from qyard.daemon import sockets
from qyard.home import TERM, Home
from qyard.link.credential import own_credential
from qyard.link.packets import Dial
from qyard.link.uplink import Uplink
from qyard.model import bounds, errors
from qyard.mom import folders

_PATIENCE = 60
_log = logging.getLogger("link")


class Relay:
    def __init__(self, home: Home) -> None:
        self._home = home
        self.uplink = Uplink(own_credential(home), term := home.link_state()[0], self._note)
        self.per_user: Counter[int] = Counter()
        self._note(term, False)
        self._listener = sockets.listen_for_commands(home)

    def _note(self, term: int, linked: bool) -> None:
        try:
            folders.replace(self._home.path(TERM), f"{term} {'linked' if linked else 'waiting'}\n".encode())
        except OSError as error:
            _log.error("The server's term could not be noted: %s", error)

    async def serve(self) -> None:
        loop = asyncio.get_running_loop()
        listener = await loop.create_unix_server(lambda: _Command(self), sock=self._listener, backlog=socket.SOMAXCONN)
        try:
            await self.uplink.run()
        finally:
            listener.close()


class _Half(asyncio.Protocol):
    """What arrives on one half leaves on the other, no faster than that can take it."""

    transport: asyncio.Transport
    other: "_Half"

    def data_received(self, data: bytes) -> None:
        if not self.other.transport.is_closing():
            self.other.transport.write(data)

    def pause_writing(self) -> None:
        if not self.other.transport.is_closing():
            self.other.transport.pause_reading()

    def resume_writing(self) -> None:
        if not self.other.transport.is_closing():
            self.other.transport.resume_reading()


class _Command(_Half):
    """Its bytes are held until the leader has answered the call."""

    def __init__(self, relay: Relay) -> None:
        self._relay = relay
        self._held: list[bytes] | None = []

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self._uid = sockets.peer_uid(transport)
        self._relay.per_user[self._uid] += 1
        self._calling = asyncio.create_task(self._call())

    async def _call(self) -> None:
        if self._uid and self._relay.per_user[self._uid] > bounds.CONNECTIONS_PER_USER:
            self._refuse(errors.RESCUNAV, f"a user may have {bounds.CONNECTIONS_PER_USER} connections at once")
            return
        dial = Dial(sockets.account_name(self._uid), self._uid in (0, os.getuid()))
        try:
            async with asyncio.timeout(_PATIENCE):
                await self._relay.uplink.dial(dial, _Leader(self))
        except TimeoutError:
            self._refuse(errors.NOSERVER, f"No server has answered for {_PATIENCE} seconds: `qyard doctor` may say why")

    def _refuse(self, code: int, hint: str) -> None:
        self.transport.write(frame.encode(["error", str(code), errors.PbsError(code).message, hint, ""]))
        self.transport.close()

    def connected(self, leader: "_Leader") -> None:
        self.other = leader
        held, self._held = self._held or [], None
        self.resume_writing()
        leader.resume_writing()
        for data in held:
            leader.transport.write(data)

    def data_received(self, data: bytes) -> None:
        if self._held is None:
            super().data_received(data)
        else:
            self._held.append(data)
            # Reading goes on after a short request, to notice a command that is interrupted while it waits.
            if sum(map(len, self._held)) > 1 << 16:
                self.transport.pause_reading()

    def connection_lost(self, exc: Exception | None) -> None:
        self._relay.per_user[self._uid] -= 1
        if self._held is None:
            self.other.transport.close()
        else:
            self._calling.cancel()


class _Leader(_Half):
    def __init__(self, command: _Command) -> None:
        self.other = self._command = command

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        if self._command.transport.is_closing():
            transport.close()
        else:
            self._command.connected(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self.other.transport.close()
