"""A session on a stream, which neither loses nor reorders messages: a unix socket, or a channel through the broker."""

import asyncio
import logging
import socket
from collections.abc import Callable
from typing import Generic, NamedTuple, Protocol, TypeVar, cast

from qyard.home import SocketAddress
from qyard.model.codec import Decoder, encode
from qyard.model.messages import Message, Order, Report

In = TypeVar("In", bound=Message)
_RETRY_SECONDS = 0.02, 0.5
_log = logging.getLogger(__name__)


class Origin(NamedTuple):
    """Whose connection it is. `privileged` is root, or the account that runs qyard on that host."""

    user: str
    host: str
    privileged: bool
    on_head: bool


class Session(Protocol):
    def send(self, message: Message) -> None:
        """Messages sent in one turn of the loop travel together."""

    def flush(self) -> None:
        """Send them now rather than at the end of the turn."""

    def close(self) -> None: ...


class Peer(Protocol[In]):
    """What either end does with its sessions."""

    def opened(self, session: Session) -> None: ...

    def received(self, session: Session, messages: list[In]) -> None: ...

    def closed(self, session: Session) -> None: ...


class _Stream(asyncio.Protocol, Generic[In]):
    """Each frame is a 32-bit length and a list of messages."""

    def __init__(self, peer: Peer[In], decode: Callable[[bytes], list[In]]) -> None:
        self._peer = peer
        self._decode = decode
        self._inbox = bytearray()
        self._outbox: list[Message] = []
        self.ended = asyncio.Event()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._peer.opened(self)

    def data_received(self, data: bytes) -> None:
        inbox = self._inbox
        inbox += data
        while len(inbox) >= (end := 4 + int.from_bytes(inbox[:4])):
            try:
                messages = self._decode(bytes(inbox[4:end]))
            except ValueError as error:
                _log.error("Ending a session that sent an unreadable message: %s", error)
                self._transport.abort()
                return
            del inbox[:end]
            self._peer.received(self, messages)

    def connection_lost(self, exc: Exception | None) -> None:
        self._peer.closed(self)
        self.ended.set()

    def send(self, message: Message) -> None:
        if not self._outbox:
            asyncio.get_running_loop().call_soon(self.flush)
        self._outbox.append(message)

    def flush(self) -> None:
        messages, self._outbox = self._outbox, []
        if messages and not self._transport.is_closing():
            body = encode(messages)
            self._transport.write(len(body).to_bytes(4) + body)

    def close(self) -> None:
        self.flush()
        self._transport.close()


_read_reports = Decoder[list[Report]](list[Report]).decode
_read_orders = Decoder[list[Order]](list[Order]).decode


def server_end(server: Peer[Report]) -> _Stream[Report]:
    return _Stream(server, _read_reports)


def mom_end(mom: Peer[Order]) -> _Stream[Order]:
    return _Stream(mom, _read_orders)


async def accept_moms(listener: socket.socket, server: Peer[Report]) -> asyncio.AbstractServer:
    return await asyncio.get_running_loop().create_unix_server(lambda: server_end(server), sock=listener)


async def stay_linked(path: str, mom: Peer[Order]) -> None:
    """Keep one session open to the server, for as long as this task lives."""
    loop = asyncio.get_running_loop()
    pause, longest = _RETRY_SECONDS
    while True:
        try:
            with SocketAddress(path) as address:
                _, stream = await loop.create_unix_connection(lambda: mom_end(mom), address)
        except OSError:
            pause = min(pause * 1.2, longest)
        else:
            try:
                await stream.ended.wait()
            finally:
                stream.close()
            pause = _RETRY_SECONDS[0]
        await asyncio.sleep(pause)
