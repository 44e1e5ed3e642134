"""What a `Client` raises. All are PbsError, with PBS's `code` and `message` and a `hint` about the cause."""

from collections.abc import Iterator
from contextlib import contextmanager

from qyard.client.options import UsageError
from qyard.client.protocol import ConnectionLost as ConnectionLost
from qyard.client.protocol import Unreachable as Unreachable
from qyard.model import errors
from qyard.model.errors import PbsError as PbsError


class NotFound(PbsError, LookupError):
    """No such job, queue, node or reservation."""


class NotAllowed(PbsError):
    """The caller lacks the right."""


class WrongState(PbsError):
    """Not while the job, queue or reservation is as it is."""


class InvalidRequest(PbsError, ValueError):
    """A name or a value is wrong."""


class Denied(PbsError):
    """The scheduler found no room for a reservation, or for a change to one."""


_CODES: dict[type[PbsError], tuple[int, ...]] = {
    NotFound: (errors.UNKJOBID, errors.UNKQUE, errors.UNKNODE, errors.UNKRESVID),
    NotAllowed: (errors.PERM, errors.ATTRRO, errors.QACESS, errors.BADUSER, errors.BADGRP, errors.RESVAUTH_U),
    WrongState: (
        errors.BADSTATE,
        errors.HISTJOBID,
        errors.MODATRRUN,
        errors.QUNOENB,
        errors.OBJBUSY,
        errors.RESV_NOT_EMPTY,
    ),
    InvalidRequest: (
        errors.BADATVAL,
        errors.NOATTR,
        errors.UNKRESC,
        errors.UNKSIG,
        errors.BADTSPEC,
        errors.BADDEPEND,
        errors.INVALSELECTRESC,
        errors.INVALJOBRESC,
        errors.INVALNODEPLACE,
        errors.EXCQRESC,
        errors.MAXARRAYSIZE,
    ),
}
_CLASSES = {code: kind for kind, codes in _CODES.items() for code in codes}


@contextmanager
def typed_errors() -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise InvalidRequest(errors.BADATVAL, str(error)) from None
    except PbsError as error:
        if (kind := _CLASSES.get(error.code)) is None:
            raise
        typed = kind(error.code, error.hint, message=error.message, attribute=error.attribute)
        typed.args = error.args
        raise typed from None
