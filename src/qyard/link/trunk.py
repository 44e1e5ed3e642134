"""One session through the broker, which may lose packets. A gap in their numbers ends it.

It carries channels, each a stream of bytes that looks like a socket to its protocol. A channel sends in chunks and has
a window, so no message is too long for the broker and a slow reader holds up only its own sender.
"""

import asyncio
import logging
from collections.abc import Callable
from typing import Any

from qyard.link.packets import ANSWER, BEAT, CREDIT, DATA, DIAL, END, HANG_UP, HEADER, packet

CHUNK = 128 << 10
WINDOW = 4 * CHUNK
_log = logging.getLogger("link")


class Trunk:
    def __init__(self, term: int, session: int, publish: Callable[[bytes], None]) -> None:
        self.term = term
        self.session = session
        self.sent = self.received = 0
        self.channels: dict[int, Channel] = {}
        self.ended = False
        self._publish = publish

    def send(self, kind: int, channel: int, body: bytes = b"") -> None:
        if not self.ended:
            self.sent += 1
            self._publish(HEADER.pack(kind, self.term, self.session, self.sent, channel) + body)

    def take(self, kind: int, number: int, channel: int, body: bytes) -> None:
        if kind == END:
            self.end("the other end closed it", tell=False)
        elif number != self.received + 1:
            self.end(f"packet {number} came after {self.received}")
        else:
            self.received = number
            try:
                self._dispatch(kind, channel, body)
            except Exception:
                _log.exception("A packet could not be taken")
                self.end("it sent what cannot be used")

    def _dispatch(self, kind: int, channel: int, body: bytes) -> None:
        if kind == BEAT:
            self.beaten(channel)
        elif kind == DIAL:
            self.dialled(channel, body)
        elif known := self.channels.get(channel):
            known.take(kind, body)

    def beaten(self, received: int) -> None:
        raise ValueError("only the server takes heartbeats")

    def dialled(self, number: int, body: bytes) -> None:
        raise ValueError("only the server answers calls")

    def end(self, why: str, *, tell: bool = True) -> None:
        if self.ended:
            return
        self.ended = True
        if tell:
            self._publish(packet(END, self.term, self.session))
        for channel in list(self.channels.values()):
            channel.lose(ConnectionResetError(why))
        self.finished(why)

    def finished(self, why: str) -> None:
        """For the owner to forget it."""


class Channel(asyncio.Transport):
    """While reading is paused, at most one window more arrives."""

    def __init__(self, trunk: Trunk, number: int, protocol: asyncio.Protocol, extra: dict[str, Any]) -> None:
        super().__init__(extra)
        self._trunk = trunk
        self._number = number
        self._protocol = protocol
        self._unsent = bytearray()
        self._credit = WINDOW
        self._owed = 0
        self._reading = self._writing = True
        self._begun = self._closing = False
        # Whether the other end has answered. It is False if the channel was lost first.
        self.answered: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        trunk.channels[number] = self

    def begin(self) -> None:
        self._begun = True
        self._settle(True)
        self._protocol.connection_made(self)

    def _settle(self, answered: bool) -> None:
        if not self.answered.done():
            self.answered.set_result(answered)

    def take(self, kind: int, body: bytes) -> None:
        if kind == DATA:
            self._owed += len(body)
            if self._owed > WINDOW:
                raise ValueError("more data than the window allows")
            if not self._closing:
                self._protocol.data_received(body)
            self._repay()
        elif kind == CREDIT:
            self._credit += int.from_bytes(body[:4])
            self._pump()
        elif kind == ANSWER and not self._begun:
            self.begin()
        elif kind == HANG_UP:
            self.lose()
        else:
            raise ValueError(f"a packet of kind {kind}")

    def _repay(self) -> None:
        if (self._reading or self._closing) and self._owed >= CHUNK:
            self._trunk.send(CREDIT, self._number, self._owed.to_bytes(4))
            self._owed = 0

    def pause_reading(self) -> None:
        self._reading = False

    def resume_reading(self) -> None:
        self._reading = True
        self._repay()

    def write(self, data: "bytes | bytearray | memoryview[Any]") -> None:
        if not self._closing:
            self._unsent += data
            self._pump()

    def get_write_buffer_size(self) -> int:
        return len(self._unsent)

    def _pump(self) -> None:
        while size := min(len(self._unsent), self._credit, CHUNK):
            self._trunk.send(DATA, self._number, bytes(self._unsent[:size]))
            del self._unsent[:size]
            self._credit -= size
        if self._closing:
            if not self._unsent:
                self.abort()
        elif self._writing == bool(self._unsent):
            self._writing = not self._writing
            (self._protocol.resume_writing if self._writing else self._protocol.pause_writing)()

    def is_closing(self) -> bool:
        return self._closing

    def close(self) -> None:
        self._closing = True
        self._repay()
        self._pump()

    def abort(self) -> None:
        if self._number in self._trunk.channels:
            self._trunk.send(HANG_UP, self._number)
            self.lose()

    def lose(self, error: Exception | None = None) -> None:
        del self._trunk.channels[self._number]
        self._closing = True
        self._unsent.clear()
        self._settle(False)
        if self._begun:
            asyncio.get_running_loop().call_soon(self._protocol.connection_lost, error)
