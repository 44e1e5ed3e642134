"""The commands' way to the server: client/protocol.py over a blocking unix socket. Imports nothing dear."""

import _socket
import os
import time

from qyard import frame
from qyard.client import protocol
from qyard.client.protocol import Attempts, Change, ConnectionLost, Refusal, Reply, Unreachable
from qyard.home import SERVER_SOCKET, Home, SocketAddress
from qyard.model import errors
from qyard.model.errors import PbsError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

_READ_BYTES = 8192
# If the last reply came within this time, the next is polled for as long before the process sleeps.
_PROMPT_SECONDS = 0.0006


def find_home() -> Home:
    try:
        return Home.find()
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}. Start a cluster with `qyard up`, or set PBS_CONF_FILE."
        raise Unreachable(_default_server() or os.uname().nodename, cause) from None


def _default_server() -> str:
    return os.environ.get("PBS_DEFAULT") or os.environ.get("PBS_SERVER", "")


def names_server(home: Home, name: str) -> bool:
    """Whether NAME[.DOMAIN][:PORT] is this cluster's server."""
    host, own = name.partition(":")[0].lower(), home.server_name.lower()
    return host in (own, own.partition(".")[0], "default", "localhost") or host.startswith(own + ".")


class Connection:
    """The server takes the caller to be whoever was the effective user when the connection opened.

    It opens by itself, at first and after a restart of the server, unless `on_demand` is off. In a cluster it
    waits for this host's MoM to restart and asks a lost leader's successor, unless `patient` is off.
    """

    def __init__(
        self, server: str = "", home: Home | None = None, *, on_demand: bool = True, patient: bool = True
    ) -> None:
        self.patient = patient
        self._on_demand = on_demand
        self.home = home or find_home()
        self.server_name = self.home.server_name
        self._socket: _socket.socket | None = None
        self._unread = b""
        self._prompt = False
        self._reply: Reply | None = None
        self.check_server(server or ("" if home else _default_server()))

    def check_server(self, name: str) -> None:
        if name and not names_server(self.home, name):
            raise Unreachable(name, "Unknown Host.", errors.BADHOST)

    def local(self, name: str) -> str:
        """NAME[@SERVER] without its server, which must be this one."""
        name, _, server = name.partition("@")
        self.check_server(server)
        return name

    def open(self) -> _socket.socket:
        self.close()
        since = time.monotonic()
        while True:
            opened = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
            opened.setblocking(True)
            try:
                with SocketAddress(self.home.path(SERVER_SOCKET)) as address:
                    opened.connect(address)
            except OSError as error:
                opened.close()
                if not (self.patient and protocol.awaits_mom(self.home, error, since)):
                    raise protocol.cannot_connect(self.home, error) from None
                time.sleep(protocol.PAUSE_SECONDS)
            else:
                self._socket = opened
                return opened

    def close(self) -> None:
        if self._socket is not None:
            self._socket.close()
        self._socket, self._unread, self._reply = None, b"", None

    def request(
        self,
        verb: str,
        targets: list[str] | None = None,
        options: dict[str, str] | None = None,
        changes: list[Change] | None = None,
        data: bytes = b"",
        *,
        on_note: "Callable[[list[str]], object] | None" = None,
        timeout: float | None = None,
    ) -> Reply:
        """Raises PbsError if the whole request is refused, and TimeoutError if the server is silent for too long."""
        attempts = Attempts(self.home, verb, options or {}, patient=self.patient and self._on_demand)
        while True:
            with attempts as sent:
                reply = self._send(protocol.encode_request(verb, targets or [], sent, changes or [], data), timeout)
                while (note := self._next(reply)) is not None:
                    if on_note:
                        on_note(note)
                return reply

    def request_each(
        self, verb: str, targets: list[str], options: dict[str, str], changes: list[Change], data: bytes = b""
    ) -> list[Refusal]:
        """Like `request`, but a refusal of the whole counts as one of each target."""
        try:
            return self.request(verb, targets, options, changes, data).refusals
        except Unreachable:
            raise
        except PbsError as error:
            return [Refusal.of(target, error) for target in targets or [""]]

    def status(
        self,
        kind: str,
        targets: list[str],
        options: dict[str, str],
        on_refusal: "Callable[[Refusal], object]",
        conditions: list[Change] | None = None,
    ) -> "Iterator[list[str]]":
        """The pages of a status reply, as they arrive."""
        attempts = Attempts(self.home, "status", {"kind": kind, **options}, patient=self.patient and self._on_demand)
        while True:
            with attempts as sent:  # Once a page has been passed on, it is too late to ask again.
                reply = self._send(protocol.encode_request("status", targets, sent, conditions or [], b""))
                page = self._next(reply)
                break
        while True:
            refusals, reply.refusals = reply.refusals, []
            for refusal in refusals:
                on_refusal(refusal)
            if page is None:
                return
            if page:
                yield page
            page = self._next(reply)

    def _send(self, message: bytes, timeout: float | None = None) -> Reply:
        if self._reply and not self._reply.whole:
            self.close()  # The rest of that reply must not be taken for this one.
        delivered = self._delivered(message, timeout)
        if not delivered and self._on_demand:
            self.open()
            delivered = self._delivered(message, timeout)
        if not (delivered or self._has_spoken()):
            self.close()
            raise Unreachable(self.server_name, "The server closed the connection")
        self._reply = Reply(self.server_name)
        return self._reply

    def _delivered(self, message: bytes, timeout: float | None) -> bool:
        if self._socket is None:
            return False
        try:
            if self._socket.gettimeout() != timeout:
                self._socket.settimeout(timeout)
            self._socket.sendall(message, _socket.MSG_NOSIGNAL)
        except ConnectionError:
            return False
        except BaseException:
            self.close()
            raise
        return True

    def _has_spoken(self) -> bool:
        """A server that turns a connection away says why and hangs up, without waiting for the request."""
        try:
            return bool(self._socket and self._socket.recv(1, _socket.MSG_PEEK))
        except ConnectionError:
            return False

    def _next(self, reply: Reply) -> list[str] | None:
        """The next note or page, or None at the reply's end."""
        while not reply.whole:
            if (fields := reply.take(self._receive())) is not None:
                return fields
        return None

    def _receive(self) -> bytes:
        received, began = self._unread, time.monotonic()
        if self._prompt and not received:
            self._stay_awake(began + _PROMPT_SECONDS)
        while len(received) < frame.HEADER:
            received += self._read(_READ_BYTES, 0)
        self._prompt = time.monotonic() - began < _PROMPT_SECONDS
        size = frame.length(received)
        while len(received) < size:
            received += self._read(size - len(received), _socket.MSG_WAITALL)
        self._unread = received[size:]
        return received[:size]

    def _stay_awake(self, until: float) -> None:
        """Sleeping and waking is a good part of a quick request. Any other process that wants the CPU gets it."""
        while self._socket and self._socket.gettimeout() is None and time.monotonic() < until:
            try:
                self._socket.recv(1, _socket.MSG_PEEK | _socket.MSG_DONTWAIT)
                return
            except BlockingIOError:
                os.sched_yield()
            except ConnectionError:
                return

    def _read(self, count: int, flags: int) -> bytes:
        try:
            received = self._socket.recv(count, flags) if self._socket else b""
        except ConnectionError:
            received = b""
        except BaseException:
            self.close()  # The server stops waiting on behalf of a caller who has given up.
            raise
        if not received:
            self.close()
            raise ConnectionLost(self.server_name)
        return received


def raise_refusal(refusal: Refusal) -> None:
    """For `on_refusal`, where one refused target spoils the whole answer."""
    raise refusal
