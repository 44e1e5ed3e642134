"""Values fitted to the columns of a table."""

from qyard.model.text import printable

_PREFIXES = ("", "k", "m", "g", "t", "p")
_WORD_BYTES = 8


def fit(text: str, width: int) -> str:
    """A star marks what was cut."""
    text = printable(text)
    return text if len(text) <= width else text[: width - 1] + "*"


def left(text: str, width: int) -> str:
    return fit(text, width).ljust(width)


def right(text: str, width: int) -> str:
    return fit(text, width).rjust(width)


def _size_parts(size: str) -> tuple[int, int, str]:
    """The count, the power of 1024 and b or w, of a size as the server writes it."""
    unit = size.lstrip("0123456789")
    return int(size.removesuffix(unit) or 0), _PREFIXES.index(unit[:-1]), unit[-1:] or "b"


def size_bytes(size: str) -> int:
    count, power, unit = _size_parts(size)
    return count * (_WORD_BYTES if unit == "w" else 1) << 10 * power


def brief_size(size: str, unit: str = "") -> str:
    """In five characters, rounded up. `unit` is gb or mw, if the user asked for one."""
    if unit:
        size = f"{-(-size_bytes(size) // size_bytes('1' + unit))}{unit}"
    count, power, letter = _size_parts(size)
    while count > 9999 and power < len(_PREFIXES) - 1:
        count, power = -(-count // 1024), power + 1
    return f"{count}{_PREFIXES[power]}{letter}"[:5]


def rounded_size(size: int) -> str:
    """Bytes, to the nearest whole number of the largest unit that they fill."""
    power = max(1, min((size.bit_length() - 1) // 10, len(_PREFIXES) - 1))
    return f"{(size + (1 << 10 * power - 1)) >> 10 * power}{_PREFIXES[power]}b"
