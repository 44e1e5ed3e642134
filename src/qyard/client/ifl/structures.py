"""IFL's linked lists."""

from collections.abc import Iterator

from qyard.client.ifl import constants
from qyard.client.protocol import Change
from qyard.model import errors
from qyard.model.errors import PbsError

_OPERATIONS = {
    constants.SET: "=",
    constants.UNSET: "unset",
    constants.INCR: "+=",
    constants.DECR: "-=",
    constants.EQ: "eq",
    constants.NE: "ne",
    constants.GE: "ge",
    constants.GT: "gt",
    constants.LE: "le",
    constants.LT: "lt",
}


class attrl:
    __slots__ = ("name", "next", "op", "resource", "value")

    def __init__(
        self, name: str | None = None, resource: str | None = None, value: str | None = None, op: int = constants.SET
    ) -> None:
        self.name = name
        self.resource = resource
        self.value = value
        self.op = op
        self.next: attrl | None = None


class attropl(attrl):
    __slots__ = ()


class batch_status:
    __slots__ = ("attribs", "name", "next", "text")

    def __init__(self, name: str | None = None, attribs: attrl | None = None) -> None:
        self.name = name
        self.attribs = attribs
        self.text: str | None = None
        self.next: batch_status | None = None


class batch_deljob_status:
    __slots__ = ("code", "name", "next")

    def __init__(self, name: str | None = None, code: int = 0) -> None:
        self.name = name
        self.code = code
        self.next: batch_deljob_status | None = None


def each(link: attrl | None) -> Iterator[attrl]:
    while link is not None:
        yield link
        link = link.next


def full_name(link: attrl) -> str:
    return f"{link.name}.{link.resource}" if link.resource else link.name or ""


def assignments(first: attrl | None) -> list[Change]:
    """For the calls in which PBS takes every operation to be SET."""
    return [(full_name(link), "=", link.value or "") for link in each(first)]


def operations(first: attrl | None) -> list[Change]:
    try:
        return [(full_name(link), _OPERATIONS[link.op], link.value or "") for link in each(first)]
    except KeyError as error:
        raise PbsError(errors.IVALREQ, f"{error} is not an operation") from None
