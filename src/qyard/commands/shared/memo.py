"""Most fields of a listing repeat, so each is worded once."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_CHARACTERS_KEPT = 2 << 20


class Memo(dict[str, str]):
    """`memo[field]` is `word(field)`. It starts afresh when it holds too much."""

    __slots__ = ("_room", "_word")

    def __init__(self, word: "Callable[[str], str]") -> None:
        self._word = word
        self._room = _CHARACTERS_KEPT

    def __missing__(self, field: str) -> str:
        self._room -= len(field) + 16
        if self._room < 0:
            self.clear()
            self._room = _CHARACTERS_KEPT
        text = self[field] = self._word(field)
        return text
