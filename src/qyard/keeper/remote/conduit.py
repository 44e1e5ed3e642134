"""A shepherd's end of one stream: the descriptors that it reads for the command, and the one that it writes."""

import binascii
import fcntl
import os
import select
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypedDict

from qyard.keeper import duplex
from qyard.keeper.control.account import ROOT, Account
from qyard.keeper.control.flock import Flock
from qyard.keeper.duplex import CHUNK, WINDOW, Duplex

# More than a terminal holds.
_TERMINAL_BYTES = 128 << 10


class Packet(NamedTuple):
    stream: str
    kind: str
    number: int
    seen: int
    data: bytes


class Opening(TypedDict):
    """The data of an OPEN, as in model/messages.py."""

    command: list[str]
    environment: dict[str, str]
    directory: str
    pid: int
    size: list[int] | None
    keys: list[int]


def unpack(stream: str, kind: str, number: int, seen: int, data: str) -> Packet:
    return Packet(stream, kind, number, seen, binascii.a2b_base64(data))


def give(descriptor: int, account: Account) -> int:
    """So that its process can open it again, as /dev/stdout."""
    if ROOT:
        os.fchown(descriptor, account.uid, -1)
    return descriptor


class Conduit:
    def __init__(self, name: str, flock: Flock, dried_up: Callable[[], object] = bool) -> None:
        self.duplex = Duplex(self._transmit)
        # The kind of packet that each descriptor's bytes become.
        self.sources: dict[int, str] = {}
        self.sink: int | None = None
        self._name = name
        self._flock = flock
        self._dried_up = dried_up
        self._input: deque[tuple[str, bytes]] = deque()

    def _transmit(self, kind: str, number: int, seen: int, data: bytes) -> None:
        text = binascii.b2a_base64(data, newline=False).decode()
        self._flock.report(b"packet", [self._name, kind, number, seen, text])

    def read_from(self, descriptor: int, kind: str) -> None:
        os.set_blocking(descriptor, False)
        self.sources[descriptor] = kind
        self._arm()

    def write_to(self, descriptor: int) -> None:
        os.set_blocking(descriptor, False)
        self.sink = descriptor

    def pipe(self, kind: str, account: Account) -> int:
        """The end for a process to write to."""
        reader, writer = os.pipe()
        self.read_from(reader, kind)
        return give(writer, account)

    def take(self, packet: Packet) -> None:
        wanted = self.duplex.take(packet.number if len(self._input) < WINDOW else -1, packet.seen)
        if packet.kind == duplex.OPEN:
            self.duplex.say(duplex.OPENED)
            self.duplex.repeat()
        elif wanted and packet.number:
            self._input.append((packet.kind, packet.data))
            self._write()
        self._arm()

    def _arm(self) -> None:
        for descriptor in self.sources:
            self._flock.watch(descriptor, select.POLLIN * self.duplex.has_room, partial(self._pump, descriptor))
        if self.sink is not None:
            self._flock.watch(self.sink, select.POLLOUT * bool(self._input), self._write)

    def _pump(self, descriptor: int) -> None:
        self._read(descriptor)
        self._arm()
        if not self.sources:
            self._dried_up()

    def _read(self, descriptor: int) -> int:
        """A terminal gives a few lines at a time, which are gathered into one packet."""
        kind, data = self.sources[descriptor], b""
        try:
            while len(data) < CHUNK:
                if not (piece := os.read(descriptor, CHUNK - len(data))):
                    raise EOFError
                data += piece
        except BlockingIOError:
            pass
        except (EOFError, OSError):
            del self.sources[descriptor]
            self._close(descriptor)
        if data:
            self.duplex.put(kind, data)
        return len(data)

    def _write(self) -> None:
        while self._input:
            kind, data = self._input[0]
            try:
                if self.sink is not None and data and (rest := data[os.write(self.sink, data) :]):
                    self._input[0] = kind, rest
                    break
            except BlockingIOError:
                break
            except OSError:
                kind = duplex.END_OF_INPUT
            if kind == duplex.END_OF_INPUT:
                self._close_sink()
            self._input.popleft()
            self.duplex.consume()
        self._arm()

    def drain(self) -> None:
        """Send what has been written so far, room or not. That is no more than the kernel holds."""
        for descriptor in list(self.sources):
            left = _TERMINAL_BYTES if os.isatty(descriptor) else fcntl.fcntl(descriptor, fcntl.F_GETPIPE_SZ)
            while left >= 0 and descriptor in self.sources and (count := self._read(descriptor)):
                left -= count
        self._arm()

    def close(self) -> None:
        self._close_sink()
        while self.sources:
            self._close(self.sources.popitem()[0])

    def _close_sink(self) -> None:
        if self.sink is not None:
            self._close(self.sink)
            self.sink = None

    def _close(self, descriptor: int) -> None:
        self._flock.watch(descriptor, 0, bool)
        os.close(descriptor)
