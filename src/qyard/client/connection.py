"""The one way to the server: docs/protocol.md over its unix socket. Imports nothing dear."""

import _socket
import os
import time

from qyard import frame
from qyard.client.retrying import PAUSE_SECONDS, Resends, awaits_mom
from qyard.home import SERVER_SOCKET, Home, SocketAddress
from qyard.model import errors
from qyard.model.errors import PbsError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import TypeVar

    T = TypeVar("T")

Change = tuple[str, str, str]

_READ_BYTES = 8192


class Unreachable(PbsError):
    """There is no such server, or it is down. The request was not sent."""

    def __init__(self, server: str, cause: str, code: int = errors.SYSTEM) -> None:
        super().__init__(code, cause, message=f"cannot connect to server {server} (errno={code})")


class ConnectionLost(Unreachable):
    """The server went away before it answered, so it may or may not have done what was asked."""


class Refusal(PbsError):
    """One target of a request was refused."""

    def __init__(self, target: str, code: str, message: str, hint: str = "", attribute: str = "") -> None:
        super().__init__(int(code), hint, message=message, attribute=attribute)
        self.target = target
        self.args = (f"{target}: {self.args[0]}",) if target else self.args

    @classmethod
    def of(cls, target: str, error: PbsError) -> "Refusal":
        return cls(target, str(error.code), error.message, error.hint, error.attribute)


class Reply:
    __slots__ = ("data", "refusals", "values")

    def __init__(self, values: list[str], data: bytes, refusals: list[Refusal]) -> None:
        self.values = values
        self.data = data
        self.refusals = refusals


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
                if not (self.patient and awaits_mom(self.home, error, since)):
                    raise cannot_connect(self.home, error) from None
                time.sleep(PAUSE_SECONDS)
            else:
                self._socket = opened
                return opened

    def close(self) -> None:
        if self._socket is not None:
            self._socket.close()
        self._socket, self._unread = None, b""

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
        return self._insist(
            verb,
            options or {},
            lambda sent: self._reply(self._send(verb, targets or [], sent, changes or [], data), on_note, timeout),
        )

    def _insist(self, verb: str, options: dict[str, str], ask: "Callable[[dict[str, str]], T]") -> "T":
        resends, lost = Resends(self.home if self._on_demand and self.patient else None, verb, options), None
        while True:
            try:
                return ask(resends.options)
            except ConnectionLost as error:
                lost = error
                if not resends.take():
                    raise
            except Unreachable as error:
                raise lost or error from None

    def _reply(
        self, opened: _socket.socket, on_note: "Callable[[list[str]], object] | None", timeout: float | None
    ) -> Reply:
        refusals = []
        try:
            if timeout is not None:
                opened.settimeout(timeout)
            while True:
                fields, answer = self._receive(opened)
                kind = fields.pop(0)
                if kind == "fail":
                    refusals.append(Refusal(*fields))
                elif kind != "note":
                    break
                elif on_note:
                    on_note(fields)
            if timeout is not None:
                opened.settimeout(None)
        except BaseException:
            self.close()  # The rest of this reply must not be taken for the next.
            raise
        if kind != "ok":
            raise self._error(fields)
        return Reply(fields, answer, refusals)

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
        opened, fields = self._insist(
            "status", {"kind": kind, **options}, lambda sent: self._begin_status(targets, sent, conditions or [])
        )
        try:
            while True:
                frame_kind = fields.pop(0)
                if frame_kind == "fail":
                    on_refusal(Refusal(*fields))
                elif frame_kind != "rows":
                    break
                elif fields:
                    yield fields
                fields, _ = self._receive(opened)
        except BaseException:
            self.close()
            raise
        if frame_kind != "ok":
            raise self._error(fields)

    def _begin_status(
        self, targets: list[str], options: dict[str, str], conditions: list[Change]
    ) -> tuple[_socket.socket, list[str]]:
        """The first frame of the reply. Until that has come, the request can be made again."""
        opened = self._send("status", targets, options, conditions, b"")
        try:
            return opened, self._receive(opened)[0]
        except BaseException:
            self.close()
            raise

    def _send(
        self, verb: str, targets: list[str], options: dict[str, str], changes: list[Change], data: bytes
    ) -> _socket.socket:
        message = encode_request(verb, targets, options, changes, data)
        if self._socket and self._delivered(self._socket, message):
            return self._socket
        if self._on_demand and self._delivered(opened := self.open(), message):
            return opened
        raise Unreachable(self.server_name, "The server closed the connection")

    def _delivered(self, opened: _socket.socket, message: bytes) -> bool:
        try:
            opened.sendall(message, _socket.MSG_NOSIGNAL)
        except BaseException as error:
            self.close()
            if isinstance(error, ConnectionError):
                return False
            raise
        return True

    def _receive(self, opened: _socket.socket) -> tuple[list[str], bytes]:
        received = self._unread
        while len(received) < frame.HEADER:
            received += self._read(opened, _READ_BYTES, 0)
        size = frame.length(received)
        while len(received) < size:
            received += self._read(opened, size - len(received), _socket.MSG_WAITALL)
        self._unread = received[size:]
        return frame.decode(received[:size])

    def _read(self, opened: _socket.socket, count: int, flags: int) -> bytes:
        try:
            received = opened.recv(count, flags)
        except ConnectionError:
            received = b""
        if not received:
            raise ConnectionLost(self.server_name, "The server closed the connection before it answered")
        return received

    def _error(self, fields: list[str]) -> PbsError:
        if isinstance(error := error_of(self.home, fields), Unreachable):
            self.close()
        return error


def encode_request(verb: str, targets: list[str], options: dict[str, str], changes: list[Change], data: bytes) -> bytes:
    try:
        message = frame.encode(frame.join_request(verb, targets, options, changes), data)
    except ValueError as error:
        raise PbsError(errors.BADATVAL, str(error)) from None
    if len(message) > frame.LIMIT:
        raise PbsError(errors.PROTOCOL, f"a request may hold at most {frame.LIMIT >> 20} MiB")
    return message


def error_of(home: Home, fields: list[str]) -> PbsError:
    """What an `error` frame stands for."""
    code, message, hint, attribute = fields
    if int(code) == errors.NOSERVER:  # From this host's MoM, which has waited for one.
        return Unreachable(home.server_name, hint)
    return PbsError(int(code), hint, message=message, attribute=attribute)


def cannot_connect(home: Home, error: OSError) -> Unreachable:
    cause = "Connection refused" if isinstance(error, FileNotFoundError) else str(error.strerror)
    return Unreachable(home.server_name, cause)


def raise_refusal(refusal: Refusal) -> None:
    """For `on_refusal`, where one refused target spoils the whole answer."""
    raise refusal
