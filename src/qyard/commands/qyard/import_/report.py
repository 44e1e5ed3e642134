"""What was carried over, and what was not."""

from collections import Counter
from typing import NamedTuple


class Place(NamedTuple):
    path: str
    # 0 for a whole file.
    line: int = 0
    text: str = ""


class Report:
    def __init__(self) -> None:
        self.directives: Counter[str] = Counter()
        self.files: dict[str, str] = {}
        self._left: list[tuple[Place, str]] = []

    def leave(self, place: Place, reason: str) -> None:
        self._left.append((place, reason))

    def carried(self) -> list[str]:
        counts = [f"{path}: {count} directive{'s' * (count != 1)}" for path, count in self.directives.items() if count]
        return counts + [f"{path}: as {name}" for path, name in self.files.items()]

    def left_behind(self) -> list[str]:
        lines = []
        for (path, line, text), reason in sorted(self._left):
            lines += [f"{path}:{line}: {text[:200]}" if line else path, f"    {reason}"]
        return lines
