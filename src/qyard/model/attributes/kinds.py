"""The types of attributes: how each is read, and what `+=` and `-=` do to it."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass

from qyard.model import bounds, limits, values
from qyard.model.request import ADD, SET
from qyard.model.resources import Resource

Edit = Callable[[str, str, str], str]


@dataclass(frozen=True, slots=True)
class Kind:
    # For the reference.
    name: str
    # What the user typed, as canonical text. Raises ValueError with the cause.
    canonical: Callable[[str], str]
    # How a status reply marks it: see docs/protocol.md.
    letter: str = "s"
    # (old text, operation, typed text) to new text, for kinds that can be added to.
    edit: Edit | None = None

    def apply(self, old: str, operation: str, text: str) -> str:
        if operation == SET:
            return self.canonical(text)
        if self.edit is None:
            raise ValueError(f"{operation} does not apply to a {self.name}")
        return self.edit(old, operation, text)


def _arithmetic(name: str, read: Callable[[str], float], write: Callable[[float], str], letter: str) -> Kind:
    def canonical(text: str) -> str:
        return write(read(text))

    def edit(old: str, operation: str, text: str) -> str:
        total = read(old or "0") + read(text) * (1 if operation == ADD else -1)
        if total < 0 and letter != "n":
            raise ValueError("the result would be less than 0")
        return canonical(write(total))

    return Kind(name, canonical, letter, edit)


def integer(low: int = -bounds.NUMBER, high: int = bounds.NUMBER) -> Kind:
    return _arithmetic("integer", lambda text: values.parse_integer(text, low, high), str, "n")


def choice(*words: str) -> Kind:
    def canonical(text: str) -> str:
        for word in words:
            if word.lower() == text.strip().lower():
                return word
        raise ValueError(f"{text!r} is not one of {', '.join(words)}")

    return Kind(", ".join(words), canonical)


def pattern(name: str, expression: str, rule: str) -> Kind:
    matches = re.compile(expression).fullmatch

    def canonical(text: str) -> str:
        if not matches(text):
            raise ValueError(f"{text[:80]!r} will not do: {rule}")
        return text

    return Kind(name, canonical)


def letters(allowed: str) -> Kind:
    """Any of these letters, or `n` for none."""
    return pattern(f"n, or any of {allowed}", f"n|[{allowed}]+", f"give n alone, or any of the letters {allowed}")


def words(name: str = "list", item: Kind | None = None, most: int | None = None) -> Kind:
    def join(items: Collection[str]) -> str:
        if most and len(items) > most:
            raise ValueError(f"the list may have {most} entries, and this has {len(items)}")
        return ",".join(items)

    def read(text: str) -> list[str]:
        items = values.parse_words(values.parse_line(text))
        if not items:
            raise ValueError("the list is empty")
        return [item.canonical(word) for word in items] if item else items

    def edit(old: str, operation: str, text: str) -> str:
        have, given = values.parse_words(old), dict.fromkeys(read(text))
        return join(dict.fromkeys([*have, *given]) if operation == ADD else [w for w in have if w not in given])

    return Kind(name, lambda text: join(dict.fromkeys(read(text))), "l", edit)


def entity_limits(value: Kind) -> Kind:
    def read(text: str) -> dict[limits.Entity, str]:
        return {entity: value.canonical(amount) for entity, amount in limits.parse(values.parse_line(text)).items()}

    def edit(old: str, operation: str, text: str) -> str:
        have = limits.parse(old)
        if operation == ADD:
            return limits.text_of(have | read(text))
        dropped = limits.parse(text)
        return limits.text_of({entity: amount for entity, amount in have.items() if entity not in dropped})

    return Kind("limit", lambda text: limits.text_of(read(text)), "e", edit)


def of_resource(resource: Resource) -> Kind:
    if resource.type == "string_array":
        return words()
    letter = letter_of(resource)
    write = values.short_size_text if resource.type == "size" else resource.text
    edit = _arithmetic("", lambda text: resource.amount(resource.canonical(text)), write, letter).edit
    return Kind(resource.type, resource.canonical, letter, edit if resource.numeric else None)


def letter_of(resource: Resource | None) -> str:
    return {"long": "n", "float": "n", "string_array": "l"}.get(resource.type if resource else "", "s")


def _any_text(text: str) -> str:
    if not text:
        raise ValueError("the value is empty")
    return text


TEXT = Kind("text", _any_text)
LINE = Kind("text", values.parse_line)
BOOLEAN = Kind("boolean", lambda text: str(values.parse_boolean(text)))
COUNT = integer(0)
PRIORITY = integer(-1024, 1023)
FLOAT = _arithmetic("number", values.parse_float, values.float_text, "n")
DURATION = _arithmetic("duration", values.parse_duration, values.duration_text, "s")
SIZE = Kind("size", values.canonical_size)
# The end of the year 9999, past which dates cannot be shown.
TIME = Kind("time", lambda text: str(values.parse_integer(text, 0, 253_402_000_000)), "t")
WORDS = words()
ACCESS_LIST = words("access list", pattern("", r"[^\s;]+", "an entry is [+|-]NAME[@HOST], without spaces"))
LIMITS = entity_limits(COUNT)
