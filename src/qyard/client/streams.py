"""A command's end of its streams to a job's processes. They outlast restarts of the server and of the MoMs."""

import _socket
import json
import select
import time
from collections.abc import Callable

from qyard import frame
from qyard.client.connection import Connection
from qyard.client.protocol import Unreachable
from qyard.keeper import duplex
from qyard.keeper.duplex import Duplex
from qyard.model import errors
from qyard.model.errors import PbsError

_RECONNECT_SECONDS = 0.1
# An OPEN is lost if its MoM is away.
_REOPEN_SECONDS = 2.0


class Stream:
    """`consume` is given the kind and the data of each packet from the job, once and in order."""

    def __init__(
        self, attachment: "Attachment", name: str, host: str, run: int, consume: Callable[[str, bytes], None]
    ) -> None:
        self.name = name
        self.run = run
        self.consume = consume
        # The fields of model.messages.Opening.
        self.opening: dict[str, object] = {}
        self.duplex = Duplex(
            lambda kind, number, seen, data: attachment.send([host, name, str(run), kind, str(number), str(seen)], data)
        )

    def describe(self, kind: str) -> None:
        self.duplex.say(kind, json.dumps(self.opening).encode())


class Attachment:
    def __init__(self, connection: Connection, job: str, options: dict[str, str]) -> None:
        self.job = job
        self.run = 0
        self.streams: dict[str, Stream] = {}
        # Since when each stream that is not open has been so.
        self.closed_since: dict[str, float] = {}
        # As for `wait`, once the job is over.
        self.outcome: list[str] | None = None
        # Called with a run's number when that run asks for a stream that is not here.
        self.called: Callable[[int], object] = int
        self.attached = False
        self._connection = connection
        connection.patient = False  # It waits in its own loop, which has a terminal to serve meanwhile.
        self._options = options
        self._socket: _socket.socket | None = None
        self._inbox = bytearray()
        self._outbox = bytearray()
        self._retry_at = 0.0

    def add(self, stream: Stream) -> None:
        self.streams[stream.name] = stream
        self._open(stream)

    def _open(self, stream: Stream) -> None:
        self.closed_since.setdefault(stream.name, time.monotonic())
        stream.describe(duplex.OPEN)

    def send(self, fields: list[str], data: bytes) -> None:
        if self.attached:
            self._outbox += frame.encode(fields, data)

    def turn(self, *readers: int) -> list[int]:
        """Wait a moment for news and act on it. Returns those of the readers that have input. Raises PbsError."""
        if time.monotonic() >= self._retry_at:
            self._retry()
        self.flush()
        poll = select.poll()
        for descriptor in readers:
            poll.register(descriptor, select.POLLIN)
        if self._socket:
            poll.register(self._socket.fileno(), select.POLLIN | select.POLLOUT * bool(self._outbox))
        idle = self._socket and not self.closed_since
        ready = [one for one, _ in poll.poll(None if idle else 1000 * max(self._retry_at - time.monotonic(), 0))]
        if self._socket and self._socket.fileno() in ready:
            self._receive(self._socket)
        return [descriptor for descriptor in readers if descriptor in ready]

    def _retry(self) -> None:
        self._retry_at = time.monotonic() + _REOPEN_SECONDS
        if self._socket:
            for name in self.closed_since:
                self.streams[name].describe(duplex.OPEN)
            return
        try:
            self._socket = self._connection.open()
        except Unreachable:
            self._lose()
            return
        self._socket.setblocking(False)
        self._outbox += frame.encode(frame.join_request("attach", [self.job], self._options, []))

    def wait_for_server(self) -> None:
        """A job's commands do not fail because the server is restarting."""
        while not self.attached:
            self.turn()

    def _lose(self) -> None:
        self._connection.close()
        self._socket, self.attached = None, False
        self._inbox, self._outbox = bytearray(), bytearray()
        self._retry_at = time.monotonic() + _RECONNECT_SECONDS
        self.closed_since = dict.fromkeys(self.streams, time.monotonic()) | self.closed_since

    def flush(self) -> None:
        """It never blocks, as the server does not read from a command that does not."""
        try:
            while self._socket and self._outbox:
                del self._outbox[: self._socket.send(self._outbox, _socket.MSG_NOSIGNAL)]
        except BlockingIOError:
            pass
        except OSError:
            self._outbox.clear()  # What the server said before it went is still to be read.

    def _receive(self, opened: _socket.socket) -> None:
        try:
            data = opened.recv(1 << 18)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if not data:
            self._lose()
        self._inbox += data
        while self.outcome is None and len(self._inbox) >= frame.HEADER:
            if len(self._inbox) < (size := frame.length(self._inbox)):
                break
            (kind, *fields), data = frame.decode(self._inbox[:size])
            del self._inbox[:size]
            self._take(kind, fields, data)

    def _take(self, kind: str, fields: list[str], data: bytes) -> None:
        if kind == "packet":
            self._take_packet(fields[0], int(fields[1]), fields[2], int(fields[3]), int(fields[4]), data)
        elif kind == "note":
            self.job, self.run, self.attached = fields[0], int(fields[1]), True
            self._options["run"] = fields[1]
            for stream in self.streams.values():
                self._open(stream)
        elif kind == "ok":
            self.outcome = fields
        elif int(fields[0]) in (errors.NOSERVER, errors.SYSTEM):  # A successor will come.
            self._lose()
        else:
            raise PbsError(int(fields[0]), fields[2], message=fields[1])

    def _take_packet(self, name: str, run: int, kind: str, number: int, seen: int, data: bytes) -> None:
        stream = self.streams.get(name)
        if not stream or stream.run != run:
            if kind == duplex.CALL:
                self.called(run)
        elif kind == duplex.CALL:
            self._open(stream)
        elif stream.duplex.take(number, seen):
            if kind == duplex.OPENED:
                self.closed_since.pop(name, None)
                stream.duplex.repeat()
            stream.consume(kind, data)
            if number:
                stream.duplex.consume()
            if kind in (duplex.END, duplex.REFUSED):
                stream.duplex.say(duplex.HANG_UP)
                del self.streams[name]
                self.closed_since.pop(name, None)
