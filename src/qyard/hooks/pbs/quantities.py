"""Values that hooks calculate with. Each also compares with the text that PBS shows for it."""

import operator
from collections.abc import Callable
from typing import Any, ClassVar, Self

from qyard.hooks.pbs import constants
from qyard.hooks.pbs.exceptions import BadResourceValueError, BadResourceValueTypeError
from qyard.model import values


def _comparison(compare: Callable[[Any, Any], bool]) -> Callable[[Any, object], Any]:
    def method(self: "_Comparable", other: object) -> Any:
        if other is None:  # An unset resource is neither more nor less than anything.
            return compare is operator.ne
        try:
            return compare(int(self), other if isinstance(other, int | float) else int(self.like(other)))
        except (TypeError, ValueError):
            return NotImplemented

    return method


class _Comparable:
    __eq__, __ne__, __lt__, __le__, __gt__, __ge__ = map(
        _comparison, (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge)
    )

    def __hash__(self) -> int:
        return hash(int(self))

    def __int__(self) -> int:
        raise NotImplementedError

    def like(self, other: object) -> Self:
        kind: Callable[[object], Self] = type(self)
        return kind(other)


class size(_Comparable):
    """A number is bytes."""

    def __init__(self, value: object) -> None:
        try:
            self._text = values.canonical_size(str(int(value) if isinstance(value, float) else value))
        except ValueError as error:
            raise BadResourceValueTypeError(str(error)) from None
        self._bytes = values.parse_size(self._text)

    def __int__(self) -> int:
        return self._bytes

    def __float__(self) -> float:
        return float(self._bytes)

    def __repr__(self) -> str:
        return self._text

    def _sum(self, other: "size", sign: int) -> "size":
        """In the smaller of the two units, and as in PBS in no less than kb."""
        if (total := self._bytes + sign * other._bytes) < 0:
            raise ArithmeticError(f"{self} - {other} is less than 0")
        units = (values.size_unit(one._text) for one in (self, other) if one._bytes)
        unit = min(units, key=lambda unit: values.parse_size(f"1{unit}"), default="kb")
        return size(values.size_text(total, "kb" if unit == "b" else unit))

    def __add__(self, other: object) -> "size":
        return self._sum(size(other), 1)

    __radd__ = __add__

    def __sub__(self, other: object) -> "size":
        return self._sum(size(other), -1)

    def __mul__(self, factor: float) -> "size":
        return size(values.short_size_text(-(-self._bytes * factor // 1024) * 1024))

    __rmul__ = __mul__

    def __truediv__(self, other: "size | float") -> "size | float":
        return self._bytes / other._bytes if isinstance(other, size) else self * (1 / other)


def size_to_kbytes(value: object) -> int:
    return -(-int(size(value)) // 1024)


class _Number(_Comparable, int):
    __int__ = int.__int__
    __hash__ = int.__hash__


class duration(_Number):
    """Seconds. As in PBS, str() gives them as they were written, and repr() as a number."""

    _text: str

    def __new__(cls, value: object) -> Self:
        try:
            self = int.__new__(cls, values.parse_duration(str(value)))
        except ValueError as error:
            raise BadResourceValueError(str(error)) from None
        self._text = str(value)
        return self

    def __str__(self) -> str:
        return self._text


class pbs_bool(_Number):
    def __new__(cls, value: object) -> Self:
        return int.__new__(cls, values.parse_boolean(str(value)))


class Named(_Number):
    """A number that stands for one of some words."""

    numbers: ClassVar[dict[str, int]]

    def __new__(cls, value: object) -> Self:
        if isinstance(value, int):
            return int.__new__(cls, value)
        if not cls.numbers.keys() >= set(words := values.parse_words(str(value))) or not words:
            raise ValueError(f"{value!r} is not one of {', '.join(cls.numbers)}")
        return int.__new__(cls, sum(cls.numbers[word] for word in words))

    @property
    def text(self) -> str:
        return next((word for word, number in self.numbers.items() if number == int(self)), str(self))


class job_state(Named):
    numbers = constants.JOB_STATES


class server_state(Named):
    numbers = constants.SERVER_STATES


class queue_type(Named):
    numbers = constants.QUEUE_TYPES


class vnode_sharing(Named):
    numbers = constants.SHARINGS


class vnode_ntype(Named):
    numbers: ClassVar = {"PBS": 0}


class vnode_state(Named):
    numbers = constants.VNODE_STATES

    @property
    def text(self) -> str:
        """Of all the states, a hook decides only this one."""
        return "offline" if self & self.numbers["offline"] else "free"
