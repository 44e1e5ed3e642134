"""IFL's numbered connections, and its way of reporting errors: a return value, pbs_errno and a message."""

import itertools
import os
import threading
from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from qyard.client.connection import Connection, find_home
from qyard.client.ifl.error_numbers import PBSE_NOCONNECTS
from qyard.model import errors
from qyard.model.errors import PbsError

Rest = ParamSpec("Rest")
Result = TypeVar("Result")


class _Handle:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.lock = threading.Lock()
        self.message: str | None = None


class _LastError(threading.local):
    code = 0


_handles: dict[int, _Handle] = {}
_numbers = itertools.count(3)
_last = _LastError()


def returns_value(
    call: Callable[Concatenate[Connection, Rest], Result],
) -> Callable[Concatenate[int, Rest], Result | None]:
    """The call takes a connection's number, and gives None if it fails."""

    @wraps(call)
    def guarded(number: int, /, *rest: Rest.args, **named: Rest.kwargs) -> Result | None:
        if (handle := _handles.get(number)) is None:
            _last.code = PBSE_NOCONNECTS
            return None
        with handle.lock:
            _last.code, handle.message = 0, None
            try:
                return call(handle.connection, *rest, **named)
            except PbsError as error:
                _last.code, handle.message = error.code, error.message
                return None

    return guarded


def returns_code(call: Callable[Concatenate[Connection, Rest], Any]) -> Callable[Concatenate[int, Rest], int]:
    """The call takes a connection's number, and gives 0 or an error number."""
    guarded = returns_value(call)

    @wraps(call)
    def coded(number: int, /, *rest: Rest.args, **named: Rest.kwargs) -> int:
        guarded(number, *rest, **named)
        return _last.code

    return coded


def pbs_connect(server: str | None) -> int:
    """Every later call on the connection is made as the effective user of this moment."""
    try:
        connection = Connection(server or "", on_demand=False)
        connection.open()
    except PbsError as error:
        _last.code = error.code
        return -1
    _last.code, number = 0, next(_numbers)
    _handles[number] = _Handle(connection)
    return number


def pbs_connect_extend(server: str | None, extend: str | None) -> int:
    return pbs_connect(server)


def pbs_disconnect(number: int) -> int:
    if (handle := _handles.pop(number, None)) is None:
        return -1
    handle.connection.close()
    return 0


def pbs_default() -> str | None:
    try:
        return os.environ.get("PBS_DEFAULT") or find_home().setting("PBS_SERVER")
    except PbsError:
        return None


def pbs_loadconf(reload: int) -> int:
    """Whether there is a pbs.conf. Each connection reads it anew."""
    return int(pbs_default() is not None)


def pbs_geterrmsg(number: int) -> str | None:
    handle = _handles.get(number)
    return handle.message if handle else None


def get_pbs_errno() -> int:
    return _last.code


def pbse_to_txt(code: int) -> str | None:
    return errors.TEXTS.get(code)
