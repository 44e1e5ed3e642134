"""What `list` and `print` write about one object."""

from qyard.client import fields
from qyard.commands.qmgr.language import quoted
from qyard.model.text import printable

_LINE = 80
_DESCRIBED = {"sched": "scheduler"}


def _entries(object_fields: list[str]) -> list[tuple[str, str, str]]:
    return [(kind, name, printable(text)) for field in object_fields for kind, name, text in fields.flatten(field)]


def _items(kind: str, text: str) -> list[str]:
    return [item.strip() for item in text.split(",")] if kind in (fields.LIST, fields.LIMITS) else [text]


def listed(kind: str, name: str, object_fields: list[str]) -> str:
    lines = [f"{kind.capitalize()} {printable(name)}"]
    for value_kind, attribute, text in _entries(object_fields):
        values = _items(value_kind, text) if value_kind == fields.LIMITS else [text]
        lines += [_wrapped(f"    {attribute} = ", value) for value in values]
    return "\n".join(lines) + "\n\n"


def _wrapped(start: str, text: str) -> str:
    """As in PBS, each item that ends past the first line's end gets a line of its own."""
    first, *items = text.split(",")
    parts, column = [start, first], len(start) + len(first)
    for item in items:
        column += len(item)
        parts += ",\n\t" if column >= _LINE else ",", item
    return "".join(parts)


def heading(text: str) -> str:
    return f"#\n# {text}\n#\n"


def printed(kind: str, name: str, object_fields: list[str]) -> str:
    """Directives that make the object again."""
    name = printable(name)
    subject = kind if kind in ("server", "sched") else f"{kind} {name}"
    creation, lines = f"create {kind} {name}", []
    for value_kind, attribute, text in _entries(object_fields):
        if kind == "node" and attribute == "Mom":
            creation += f" Mom={text}" * (text != name)
            continue
        for number, item in enumerate(_items(value_kind, text)):
            lines.append(f"set {subject} {attribute} {'+=' if number else '='} {quoted(item)}\n")
    if kind == "server":
        return heading("Set server attributes.") + "".join(lines)
    return heading(f"Create and define {_DESCRIBED.get(kind, kind)} {name}") + creation + "\n" + "".join(lines)
