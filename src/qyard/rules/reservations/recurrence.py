"""Spells out a standing reservation's iCalendar rule."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, tzinfo
from itertools import islice, pairwise, takewhile
from zoneinfo import ZoneInfo

from dateutil.rrule import rrulestr

from qyard.model import bounds, errors
from qyard.model.errors import PbsError

# For each frequency: the longest occurrence, in seconds and in words, and PBS's error number.
_LONGEST = {
    "YEARLY": (366 * 86400, "1 year", 15126),
    "MONTHLY": (31 * 86400, "1 month", 15127),
    "WEEKLY": (7 * 86400, "1 week", 15128),
    "DAILY": (86400, "24 hours", 15129),
    "HOURLY": (3600, "1 hour", 15130),
    "MINUTELY": (60, "1 minute", 15131),
    "SECONDLY": (1, "1 second", 15132),
}
_DAY = "(?:MO|TU|WE|TH|FR|SA|SU)"
_PARTS = {
    "FREQ": "|".join(_LONGEST),
    "COUNT": "[1-9][0-9]{0,8}",
    "INTERVAL": "[1-9][0-9]{0,3}",
    "UNTIL": "[0-9]{8}(?:T[0-9]{4}(?:[0-9]{2})?Z?)?",
    "WKST": _DAY,
    "BYDAY": f"(?:(?:[+-]?[1-5])?{_DAY},?)+",
    "BYHOUR": "(?:(?:[01]?[0-9]|2[0-3])(?:,|$))+",
    "BYMINUTE": "(?:[0-5]?[0-9](?:,|$))+",
    "BYMONTHDAY": "(?:-?(?:[1-9]|[12][0-9]|3[01])(?:,|$))+",
    "BYMONTH": "(?:(?:[1-9]|1[0-2])(?:,|$))+",
}
# The calendar repeats every 400 years. dateutil searches up to the year 9999, so a rule that never comes round
# gives up soon if it is moved close to that.
_SHIFT_YEARS = 7600


def starts(rule: str, zone_name: str, first: int, duration: int) -> list[int]:
    """When each occurrence starts. Raises PbsError."""
    parts, zone = _parts(rule), _zone(zone_name)
    longest, words, code = _LONGEST[parts["FREQ"]]
    if duration > longest:
        raise PbsError(code, message=f"{parts['FREQ']} recurrence duration cannot exceed {words}")
    if "COUNT" not in parts and "UNTIL" not in parts:
        raise PbsError(errors.BAD_RRULE_SYNTAX2)
    try:
        last = _until(parts["UNTIL"], zone) if "UNTIL" in parts else float("inf")
        wanted = min(int(parts.get("COUNT", bounds.NUMBER)), bounds.OCCURRENCES + 1)
        found = list(islice(takewhile(lambda start: start <= last, _expand(parts, zone, first)), wanted))
    except ValueError as error:
        raise PbsError(errors.BAD_RRULE_SYNTAX, str(error)) from None
    if not 0 < len(found) <= bounds.OCCURRENCES:
        raise PbsError(errors.BADTSPEC, f"the rule must give 1 to {bounds.OCCURRENCES} occurrences")
    if any(later - earlier < duration for earlier, later in pairwise(found)):
        raise PbsError(errors.BADTSPEC, "an occurrence would begin before the one before it has ended")
    return found


def _parts(rule: str) -> dict[str, str]:
    pairs = [part.strip().partition("=") for part in rule.upper().removeprefix("RRULE:").split(";") if part.strip()]
    parts = {name: value for name, _, value in pairs}
    for name, value in parts.items():
        if name not in _PARTS or len(value) > 200 or not re.fullmatch(_PARTS[name], value):
            raise PbsError(errors.BAD_RRULE_SYNTAX, f"cannot read {name}={value}; the parts are {', '.join(_PARTS)}")
    if "FREQ" not in parts:
        raise PbsError(errors.BAD_RRULE_SYNTAX, "FREQ is missing")
    filters = {name for name in parts if name.startswith("BY")}
    if parts["FREQ"] not in ("MONTHLY", "YEARLY"):
        allowed = set() if parts["FREQ"] in ("MINUTELY", "SECONDLY") else {"BYDAY", "BYHOUR", "BYMINUTE"}
        if extra := sorted(filters - allowed):
            raise PbsError(errors.BAD_RRULE_SYNTAX, f"{extra[0]} does not go with FREQ={parts['FREQ']}")
    return parts


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise PbsError(errors.BAD_ICAL_TZ, f"{name!r} is not a time zone, such as Europe/Berlin") from None


def _until(text: str, zone: tzinfo) -> float:
    moment = datetime.fromisoformat(text if "T" in text else f"{text}T235959")
    return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()


def _expand(parts: dict[str, str], zone: tzinfo, first: int) -> Iterator[int]:
    """Days keep their time on the clock when it changes. Plain hours, minutes and seconds keep their length."""
    if _LONGEST[parts["FREQ"]][0] <= 3600 and not any(name.startswith("BY") for name in parts):
        zone = UTC
    start = datetime.fromtimestamp(first, zone)
    shifted = start.replace(year=start.year + _SHIFT_YEARS, tzinfo=None)
    text = ";".join(f"{name}={value}" for name, value in parts.items() if name not in ("COUNT", "UNTIL"))
    latest = first - 1
    for moment in rrulestr(text, dtstart=shifted):
        local = moment.replace(year=moment.year - _SHIFT_YEARS, tzinfo=zone)
        # An hour that the clock skips falls on the next, which must not then come twice.
        if (second := first if moment == shifted else int(local.timestamp())) > latest:
            latest = second
            yield second
