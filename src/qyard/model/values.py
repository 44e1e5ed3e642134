"""PBS's value types. `parse_*` reads what a user typed and raises ValueError with the cause; `*_text` writes it."""

import math
import re

from qyard.model import bounds

Amount = int | float

_SIZE = re.compile(r"\+?([0-9]{1,19})([kmgtp]?)([bw]?)", re.IGNORECASE)
_INTEGER = re.compile(r"[-+]?[0-9]{1,19}")
_DURATION = re.compile(r"(?:(?:([0-9]{1,15}):)?([0-9]{1,15}):)?([0-9]{1,18})(\.[0-9]*)?")
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_PREFIXES = ("", "k", "m", "g", "t", "p")
_WORD_BYTES = 8
_BOOLEANS = dict.fromkeys(("true", "t", "y", "yes", "1"), True) | dict.fromkeys(("false", "f", "n", "no", "0"), False)


def parse_boolean(text: str) -> bool:
    if (value := _BOOLEANS.get(text.strip().lower())) is None:
        raise ValueError(f"{text!r} is not True or False")
    return value


def parse_integer(text: str, low: int = -bounds.NUMBER, high: int = bounds.NUMBER) -> int:
    if not _INTEGER.fullmatch(text.strip()):
        raise ValueError(f"{text!r} is not a whole number")
    value = int(text)
    if value < low:
        raise ValueError(f"{value} is less than {low}")
    if value > high:
        raise ValueError(f"{value} is more than {high}")
    return value


def parse_float(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f"{text!r} is not a number")
    return value


def float_text(value: float) -> str:
    return f"{value:.15g}"


def _size_parts(text: str) -> tuple[int, str, str]:
    if not (match := _SIZE.fullmatch(text.strip())):
        raise ValueError(f"{text!r} is not a size: write a whole number and a unit, such as 1536mb or 2gb")
    return int(match[1]), match[2].lower(), match[3].lower() or "b"


def parse_size(text: str) -> int:
    """The number of bytes."""
    count, prefix, unit = _size_parts(text)
    return count * (_WORD_BYTES if unit == "w" else 1) << 10 * _PREFIXES.index(prefix)


def canonical_size(text: str) -> str:
    """The size in the unit that the user chose."""
    return "{}{}{}".format(*_size_parts(text))


def size_unit(text: str) -> str:
    """The unit in which sums of this size are shown."""
    return _size_parts(text)[1] + "b"


def size_text(size: Amount, unit: str = "kb") -> str:
    """Bytes in the given unit, rounded up."""
    return f"{-(-int(size) >> 10 * _PREFIXES.index(unit[:-1]))}{unit}"


def short_size_text(size: Amount) -> str:
    """Bytes in the largest unit that loses nothing."""
    whole = int(size)
    return size_text(whole, _PREFIXES[min(5, ((whole & -whole).bit_length() - 1) // 10) if whole else 1] + "b")


def parse_duration(text: str) -> int:
    """Seconds, from [[hours:]minutes:]seconds[.fraction]."""
    if not (match := _DURATION.fullmatch(text.strip())):
        raise ValueError(f"{text!r} is not a duration: write seconds or [[hours:]minutes:]seconds, such as 1:30:00")
    hours, minutes, seconds, fraction = match.groups()
    return 3600 * int(hours or 0) + 60 * int(minutes or 0) + int(seconds) + ((fraction or "")[1:2] >= "5")


def duration_text(seconds: Amount) -> str:
    minutes, second = divmod(int(seconds), 60)
    return f"{minutes // 60:02}:{minutes % 60:02}:{second:02}"


def parse_line(text: str) -> str:
    """Text that may appear among other words, so it has no control characters."""
    if not text or _CONTROL.search(text):
        raise ValueError("the value is empty or holds a control character")
    return text


def parse_words(text: str) -> list[str]:
    """The items of a comma-separated list."""
    return [word for item in text.split(",") if (word := item.strip())]
