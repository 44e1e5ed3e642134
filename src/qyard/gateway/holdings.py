"""What each user's unfinished requests make a gateway hold."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from qyard.model import bounds, errors
from qyard.model.errors import PbsError

_held: Counter[str] = Counter()


@contextmanager
def holding(user: str, size: int) -> Iterator[None]:
    """Raises PbsError if that is more than the user may have."""
    if _held[user] + size > bounds.HELD_BYTES_PER_USER:
        most = bounds.HELD_BYTES_PER_USER >> 20
        raise PbsError(errors.RESCUNAV, f"a user's requests under way may take {most} MiB at once")
    _held[user] += size
    try:
        yield
    finally:
        _held[user] -= size
