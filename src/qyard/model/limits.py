"""Limits on users, groups and projects, written as `[u:PBS_GENERIC=2],[u:bob=5],[o:PBS_ALL=100]`."""

import re
from collections.abc import Callable

GENERIC = "PBS_GENERIC"
ALL = "PBS_ALL"
OVERALL = ("o", ALL)

# The kind (u, g, p or o) and the name.
Entity = tuple[str, str]

_ENTRY = re.compile(r"""\s*\[\s*([ugpo])\s*:\s*("[^"]+"|[^\]=\s]+)\s*(?:=\s*([^\]\s]+)\s*)?\]\s*(?:,|$)""")


def parse(text: str) -> dict[Entity, str]:
    """Each entity's value, which is empty if it was left out. Raises ValueError."""
    entries, position = {}, 0
    while position < len(text):
        if not (entry := _ENTRY.match(text, position)):
            raise ValueError("write a limit as [u:NAME=VALUE], with u, g, p or o, and commas between several")
        kind, name = entry[1], entry[2].strip('"')
        if (kind == "o") != (name == ALL):
            raise ValueError(f"{ALL} goes with o:, and o: only with {ALL}")
        entries[kind, name] = entry[3] or ""
        position = entry.end()
    return entries


def text_of(entries: dict[Entity, str]) -> str:
    return ",".join(f"[{kind}:{_quoted(name)}={value}]" for (kind, name), value in entries.items())


def _quoted(name: str) -> str:
    return f'"{name}"' if re.search(r"[\]=\s]", name) else name


class Limit(dict[Entity, float]):
    @classmethod
    def read(cls, text: str, amount: Callable[[str], float] = int) -> "Limit":
        return cls({entity: amount(value) for entity, value in parse(text).items()})

    def on(self, entity: Entity) -> tuple[float, bool] | None:
        """The value that binds the entity, and whether it is the entity's own rather than the generic one."""
        if (own := self.get(entity)) is not None:
            return own, True
        generic = self.get((entity[0], GENERIC))
        return None if generic is None else (generic, False)
