"""PBS's attribute text as Python values, and back."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from typing import Any, Self

from qyard.client import fields
from qyard.model import values
from qyard.model.variables import split_variables

_SWITCHES = {"True": True, "False": False}
# Text that users choose, which stays text even if it reads True.
_FREE_TEXT = {"Job_Name", "Account_Name", "Reserve_Name", "project", "comment", "queue", "Submit_arguments"}


class Size(int):
    """A number of bytes that reads and prints as in PBS: `Size("2gb") == 2 << 30`."""

    def __new__(cls, size: int | str) -> Self:
        return super().__new__(cls, values.parse_size(size) if isinstance(size, str) else size)

    def __str__(self) -> str:
        return values.short_size_text(self)

    def __repr__(self) -> str:
        return f"Size('{self}')"


Value = str | int | float | bool | timedelta | datetime | Iterable[str]


def text_of(value: Value) -> str:
    match value:
        case datetime():
            return str(int(value.timestamp()))
        case timedelta():
            return str(round(value.total_seconds()))
        case str() | int() | float():
            return str(value)
    return ",".join(value)


def read_attributes(object_fields: list[str], type_of: Callable[[str], str]) -> dict[str, Any]:
    """`type_of` gives the type of a resource."""
    attributes: dict[str, Any] = {}
    for kind, name, text in map(fields.split_field, object_fields):
        if kind == fields.GROUP:
            attributes[name] = {member[1]: _resource(*member, type_of(member[1])) for member in fields.members(text)}
        elif kind == fields.TEXT and name not in _FREE_TEXT:
            attributes[name] = _SWITCHES.get(text, text)
        else:
            attributes[name] = _by_kind(kind, text)
    return attributes


def _by_kind(kind: str, text: str) -> object:
    match kind:
        case fields.NUMBER:
            return int(text) if text.removeprefix("-").isdigit() else float(text)
        case fields.TIME:
            return datetime.fromtimestamp(int(text), UTC).astimezone()
        case fields.LIST | fields.LIMITS:
            return values.parse_words(text)
        case fields.VARIABLES:
            return split_variables(text)
    return text


def _resource(kind: str, name: str, text: str, resource_type: str) -> object:
    if kind != fields.TEXT:
        return _by_kind(kind, text)
    match resource_type:
        case "size":
            return Size(text)
        case "boolean":
            return values.parse_boolean(text)
        case "long" | "duration":
            return timedelta(seconds=values.parse_duration(text))
        case "string_array":
            return values.parse_words(text)
    return text
