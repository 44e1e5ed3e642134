"""A client's side of docs/protocol.md, without I/O: what is sent, what a reply means, and when to ask again.

The commands' `Connection` and the gateways' `Upstream` each add a socket to this. Imports nothing dear.
"""

import os
import time

from qyard import frame
from qyard.home import Home
from qyard.model import errors
from qyard.model.errors import PbsError

Change = tuple[str, str, str]
PAUSE_SECONDS = 0.1
_MOM_SECONDS = 30
_RESENDS = 3
# Well below the time for which the server keeps a receipt.
_RESEND_SECONDS = 300
_HARMLESS = ("status", "why", "token", "bearer", "revoke", "renew_promise")


class Unreachable(PbsError):
    """There is no such server, or it is down. The request was not sent."""

    def __init__(self, server: str, cause: str, code: int = errors.SYSTEM) -> None:
        super().__init__(code, cause, message=f"cannot connect to server {server} (errno={code})")


class ConnectionLost(Unreachable):
    """The server went away before it answered, so it may or may not have done what was asked."""

    def __init__(self, server: str, cause: str = "The server closed the connection before it answered") -> None:
        super().__init__(server, cause)


class Refusal(PbsError):
    """One target of a request was refused."""

    def __init__(self, target: str, code: str, message: str, hint: str = "", attribute: str = "") -> None:
        super().__init__(int(code), hint, message=message, attribute=attribute)
        self.target = target
        self.args = (f"{target}: {self.args[0]}",) if target else self.args

    @classmethod
    def of(cls, target: str, error: PbsError) -> "Refusal":
        return cls(target, str(error.code), error.message, error.hint, error.attribute)


def encode_request(verb: str, targets: list[str], options: dict[str, str], changes: list[Change], data: bytes) -> bytes:
    try:
        message = frame.encode(frame.join_request(verb, targets, options, changes), data)
    except ValueError as error:
        raise PbsError(errors.BADATVAL, str(error)) from None
    if len(message) > frame.LIMIT:
        raise PbsError(errors.PROTOCOL, f"a request may hold at most {frame.LIMIT >> 20} MiB")
    return message


class Reply:
    """The answer to one request, as far as it has come. Until it is `whole`, its connection can carry no other."""

    __slots__ = ("_server", "data", "refusals", "values", "whole")

    def __init__(self, server: str) -> None:
        self._server = server
        self.values: list[str] = []
        self.data = b""
        self.refusals: list[Refusal] = []
        self.whole = False

    def take(self, received: bytes) -> list[str] | None:
        """Returns the frame's fields if it is a note or a page. Raises PbsError if it refuses the whole request."""
        fields, data = frame.decode(received)
        match fields.pop(0):
            case "ok":
                self.values, self.data, self.whole = fields, data, True
            case "fail":
                self.refusals.append(Refusal(*fields))
            case "error":
                code, message, hint, attribute = fields
                if int(code) == errors.NOSERVER:  # From this host's MoM, which has waited for one and now hangs up.
                    raise Unreachable(self._server, hint)
                self.whole = True
                raise PbsError(int(code), hint, message=message, attribute=attribute)
            case _:
                return fields
        return None

    def accepted(self) -> list[str]:
        """The values, unless a target was refused: then that is raised."""
        if self.refusals:
            raise self.refusals[0]
        return self.values


class Attempts:
    """A context for each try at one request. It gives the options to send, and swallows a loss if another try is due.

    Only a cluster has a successor to ask, and only a request that is safe to repeat is sent again.
    """

    def __init__(self, home: Home, verb: str, options: dict[str, str], *, patient: bool = True) -> None:
        self._options = options
        self._left = 0
        self._lost: ConnectionLost | None = None
        self._deadline = time.time() + _RESEND_SECONDS
        if patient and home.role:
            if verb in frame.WITH_RECEIPT:
                self._options = options | {"once": os.urandom(16).hex()}
            keyed = verb == "submit" and options.get("key") and "block" not in options
            self._left = _RESENDS if keyed or verb in _HARMLESS or verb in frame.WITH_RECEIPT else 0

    def __enter__(self) -> dict[str, str]:
        return self._options

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if isinstance(error, ConnectionLost):
            self._lost, self._left = error, self._left - 1
            return self._left >= 0 and time.time() < self._deadline
        if isinstance(error, Unreachable) and self._lost:
            raise self._lost from None  # An earlier try may have been carried out.
        return False


def awaits_mom(home: Home, error: OSError, since: float) -> bool:
    """Whether to try the socket again. One that refuses was left by a MoM, and `qyard down` leaves none."""
    return bool(home.role) and isinstance(error, ConnectionRefusedError) and time.monotonic() < since + _MOM_SECONDS


def cannot_connect(home: Home, error: OSError) -> Unreachable:
    cause = "Connection refused" if isinstance(error, FileNotFoundError) else str(error.strerror)
    return Unreachable(home.server_name, cause)
