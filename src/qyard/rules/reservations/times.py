"""Works out a start and an end from any two of start, end and duration."""

from qyard.model import errors, values
from qyard.model.errors import PbsError

_LATEST = 253_402_000_000


def take(texts: dict[str, str]) -> tuple[int | None, int | None, int | None]:
    """Remove the start, the end and the duration from a request's texts. A walltime is a duration too."""
    start, end = (int(texts.pop(name)) if name in texts else None for name in ("reserve_start", "reserve_end"))
    names = ("reserve_duration", "Resource_List.walltime")
    durations = {values.parse_duration(texts.pop(name)) for name in names if name in texts}
    if len(durations) > 1:
        raise PbsError(errors.BADTSPEC, "the duration and the walltime differ")
    return start, end, durations.pop() if durations else None


def span(start: int | None, end: int | None, duration: int | None) -> tuple[int, int]:
    if start is None and end is not None and duration is not None:
        start = end - duration
    if end is None and start is not None and duration is not None:
        end = start + duration
    if start is None or end is None:
        raise PbsError(errors.BADTSPEC, "give two of the start (-R), the end (-E) and the duration (-D)")
    if not start < end <= _LATEST:
        raise PbsError(errors.BADTSPEC, "the end must come after the start, and before the year 10000")
    if duration not in (None, end - start):
        raise PbsError(errors.BADTSPEC, "the start, the end and the duration do not agree")
    return start, end


def require_future(now: float, what: str, when: int) -> None:
    if when < int(now):
        raise PbsError(errors.BADTSPEC, f"the {what} is in the past")
