"""What each user's connections may make the server hold, so that no one user can fill its memory."""

from collections import Counter

from qyard.model import bounds, errors
from qyard.model.errors import PbsError
from qyard.model.state import State
from qyard.rules import accounting

# A connection holds this much without being asked.
SMALL_BYTES = 1 << 16
# Split into fields and parsed, a request's text takes many times its size.
TEXT_WEIGHT = 10
# While a page waits to be read, its parts and its text are held beside its bytes.
REPLY_WEIGHT = 3
# The caches count entries and not bytes, so they are emptied whenever this much text has gone by.
_CACHED_BYTES = 8 << 20


class Allowances:
    def __init__(self, state: State) -> None:
        self._state = state
        self._connections: Counter[str] = Counter()
        self._held: Counter[str] = Counter()
        self._text = 0

    def enter(self, user: str) -> None:
        """It counts even if it is refused. Root has no limit, as the gateways run as root."""
        self._connections[user] += 1
        if user != "root" and self._connections[user] > bounds.CONNECTIONS_PER_USER:
            raise PbsError(errors.RESCUNAV, f"a user may have {bounds.CONNECTIONS_PER_USER} connections at once")

    def leave(self, user: str) -> None:
        self._connections[user] -= 1

    def hold(self, user: str, more: int) -> bool:
        """Returns whether the user is still within the limit. `more` may be negative."""
        self._held[user] += more
        return self._held[user] <= bounds.HELD_BYTES_PER_USER

    def note_text(self, size: int) -> None:
        self._text += size
        if self._text > _CACHED_BYTES:
            self._text = 0
            self._state.memo.clear()
            accounting.forget()


def too_much_held() -> PbsError:
    most = bounds.HELD_BYTES_PER_USER >> 20
    return PbsError(errors.RESCUNAV, f"a user's requests under way and unread replies may take {most} MiB at once")


def check_counts(targets: int, changes: int) -> None:
    for count, most, noun in ((targets, bounds.TARGETS, "targets"), (changes, bounds.CHANGES, "values")):
        if count > most:
            raise PbsError(errors.IVALREQ, f"a request may have {most} {noun}, and this has {count}")
