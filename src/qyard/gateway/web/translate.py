"""Between JSON and PBS's attribute text."""

import re

from qyard.client import fields
from qyard.client.protocol import Change
from qyard.gateway.web.schemas import Attributes, Scalar
from qyard.model import errors
from qyard.model.errors import PbsError
from qyard.model.request import SET, UNSET
from qyard.model.variables import join_variables, split_variables

_CONDITION = re.compile(r"([\w.-]+)(!=|<=|>=|=|<|>)(.*)", re.DOTALL)
_COMPARISONS = {"=": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}


def changes(attributes: Attributes) -> list[Change]:
    flat: dict[str, Scalar] = {}
    for name, value in attributes.items():
        if not isinstance(value, dict):
            flat[name] = value
        elif name == "Variable_List":
            flat[name] = join_variables({variable: str(text) for variable, text in value.items() if text is not None})
        else:
            flat |= {f"{name}.{resource}": text for resource, text in value.items()}
    return [(name, UNSET, "") if value is None else (name, SET, str(value)) for name, value in flat.items()]


def condition(text: str) -> Change:
    if not (match := _CONDITION.fullmatch(text)):
        raise PbsError(errors.BADATVAL, f"{text[:80]!r} is not a condition, such as Resource_List.ncpus>=4")
    return match[1], _COMPARISONS[match[2]], match[3]


def objects(pages: list[list[str]]) -> list[dict[str, object]]:
    return [{"id": name} | _attributes(found) for name, found in fields.objects(pages)]


def _attributes(found: list[str]) -> dict[str, object]:
    attributes: dict[str, object] = {}
    for field in found:
        kind = field[0]
        name, _, text = field[1:].partition("=")
        if kind == fields.TEXT:
            attributes[name] = text
        elif kind == fields.GROUP:
            attributes[name] = _attributes(text.split("\n"))
        elif kind in (fields.NUMBER, fields.TIME):
            attributes[name] = int(text) if text.removeprefix("-").isdecimal() else float(text)
        else:
            attributes[name] = split_variables(text) if kind == fields.VARIABLES else text
    return attributes
