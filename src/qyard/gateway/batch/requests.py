"""The kinds of request, and the layout of each."""

from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple

from qyard.gateway.batch.dis import Reader, malformed
from qyard.model import errors
from qyard.model.errors import PbsError

PROTOCOL = VERSION = 2


class Kind(IntEnum):
    CONNECT = 0
    QUEUE_JOB = 1
    JOB_SCRIPT = 3
    READY_TO_COMMIT = 4
    COMMIT = 5
    DELETE_JOB = 6
    HOLD_JOB = 7
    LOCATE_JOB = 8
    MANAGER = 9
    MESSAGE_JOB = 10
    MODIFY_JOB = 11
    MOVE_JOB = 12
    RELEASE_JOB = 13
    RERUN = 14
    RUN_JOB = 15
    SELECT_JOBS = 16
    SHUTDOWN = 17
    SIGNAL_JOB = 18
    STATUS_JOB = 19
    STATUS_QUEUE = 20
    STATUS_SERVER = 21
    RUN_JOB_UNANSWERED = 23
    ORDER_JOB = 50
    SELECT_STATUS = 51
    STATUS_NODE = 58
    DISCONNECT = 59
    SUBMIT_RESERVATION = 70
    STATUS_RESERVATION = 71
    DELETE_RESERVATION = 72
    CONFIRM_RESERVATION = 75
    STATUS_SCHEDULER = 81
    STATUS_RESOURCE = 82
    STATUS_HOOK = 83
    RELEASE_NODES = 90
    MODIFY_RESERVATION = 91
    AUTHENTICATE = 95
    MODIFY_JOB_UNANSWERED = 96
    RUN_JOB_ACKNOWLEDGED = 97
    DELETE_JOB_LIST = 100


# A body's fields: a number, a string, bytes, attributes, job ids, and a string that follows only a number other than 0.
_READ: dict[str, Callable[[Reader], object]] = {
    "u": Reader.unsigned,
    "s": Reader.string,
    "b": Reader.data,
    "a": Reader.attributes,
    "j": Reader.strings,
    "o": Reader.optional,
}
_LAYOUTS = {
    "": (Kind.CONNECT, Kind.DISCONNECT),
    "usou": (Kind.AUTHENTICATE,),
    "ssa": (Kind.QUEUE_JOB, Kind.SUBMIT_RESERVATION),
    "uuusb": (Kind.JOB_SCRIPT,),
    "s": (Kind.READY_TO_COMMIT, Kind.COMMIT, Kind.RERUN, Kind.LOCATE_JOB),
    "sa": tuple(kind for kind in Kind if kind.name.startswith("STATUS_")),
    "aa": (Kind.SELECT_JOBS, Kind.SELECT_STATUS),
    "j": (Kind.DELETE_JOB_LIST,),
    "uusa": (
        *(Kind.DELETE_JOB, Kind.HOLD_JOB, Kind.RELEASE_JOB, Kind.MODIFY_JOB, Kind.MODIFY_JOB_UNANSWERED),
        *(Kind.MANAGER, Kind.DELETE_RESERVATION),
    ),
    "ss": (Kind.MOVE_JOB, Kind.ORDER_JOB, Kind.SIGNAL_JOB, Kind.RELEASE_NODES),
    "ssu": (Kind.RUN_JOB, Kind.RUN_JOB_ACKNOWLEDGED, Kind.RUN_JOB_UNANSWERED, Kind.CONFIRM_RESERVATION),
    "sus": (Kind.MESSAGE_JOB,),
    "usa": (Kind.MODIFY_RESERVATION,),
    "u": (Kind.SHUTDOWN,),
}
LAYOUT: dict[int, str] = {kind: layout for layout, kinds in _LAYOUTS.items() for kind in kinds}


class Request(NamedTuple):
    kind: Kind
    user: str
    body: list[Any]
    extend: str


def decode(payload: bytes) -> Request:
    reader = Reader(payload)
    if (reader.integer(), reader.integer()) != (PROTOCOL, VERSION):
        raise malformed(f"only version {VERSION} of the batch protocol is spoken here")
    number, user = reader.integer(), reader.string()
    if number not in LAYOUT:
        raise PbsError(errors.UNKREQ, f"qyard has no request {number}")
    body = [_READ[letter](reader) for letter in LAYOUT[number]]
    return Request(Kind(number), user, body, "" if number == Kind.DISCONNECT else reader.optional())
