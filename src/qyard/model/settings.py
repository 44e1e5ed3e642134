"""The attributes that qmgr sets on the server, the scheduler, a queue or a vnode."""

from qyard.model import values


class Settings:
    """Canonical texts by name, such as `enabled` or `resources_max.ncpus`. A change makes a new object."""

    __slots__ = ("_groups", "all", "own")

    def __init__(self, own: dict[str, str], defaults: dict[str, str]) -> None:
        self.own = own
        self.all = defaults | own
        self._groups: dict[str, dict[str, str]] = {}

    def text(self, name: str) -> str:
        return self.all.get(name, "")

    def flag(self, name: str) -> bool:
        return self.all.get(name) == "True"

    def number(self, name: str) -> int | None:
        return int(text) if (text := self.all.get(name)) else None

    def seconds(self, name: str) -> int | None:
        return values.parse_duration(text) if (text := self.all.get(name)) else None

    def words(self, name: str) -> list[str]:
        return values.parse_words(text) if (text := self.all.get(name)) else []

    def group(self, name: str) -> dict[str, str]:
        """The texts of `name.RESOURCE`, by resource."""
        if (group := self._groups.get(name)) is None:
            prefix = name + "."
            group = {key.removeprefix(prefix): text for key, text in self.all.items() if key.startswith(prefix)}
            self._groups[name] = group
        return group
