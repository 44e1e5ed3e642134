"""The fairshare tree of `resource_group`, and how it stands with a given usage."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from qyard.model import values

ROOT, UNKNOWN = "TREEROOT", "unknown"


@dataclass(slots=True)
class Member:
    """A group or an entity. `fraction` is its part of the whole machine."""

    name: str
    number: int
    parent: str
    shares: int
    fraction: float = 0.0


def _roots() -> dict[str, Member]:
    return {ROOT: Member(ROOT, 0, "", -1, 1.0), UNKNOWN: Member(UNKNOWN, 1, ROOT, 0)}


@dataclass(slots=True)
class ShareTree:
    # A parent comes before its children.
    members: dict[str, Member] = field(default_factory=_roots)

    def read_line(self, line: str) -> None:
        if len(words := line.split()) != 4:
            raise ValueError("write NAME NUMBER PARENT SHARES")
        name, parent = words[0], ROOT if words[2] == "root" else words[2]
        if name in self.members:
            raise ValueError(f"{name} is in the tree already")
        if parent not in self.members:
            raise ValueError(f"{parent} must be defined before its members")
        self.members[name] = Member(name, values.parse_integer(words[1]), parent, values.parse_integer(words[3], 0))

    def finish(self, unknown_shares: int) -> None:
        self.members[UNKNOWN].shares = unknown_shares
        totals: dict[str, int] = {}
        for member in self.members.values():
            totals[member.parent] = totals.get(member.parent, 0) + member.shares
        for member in self.members.values():
            if member.parent and member.shares:
                member.fraction = self.members[member.parent].fraction * member.shares / totals[member.parent]


class Standing:
    """The tree with usage. An entity that is not in the file joins the group `unknown`, with one share."""

    def __init__(self, tree: ShareTree, usage: Mapping[str, float]) -> None:
        self._members = dict(tree.members)
        self._groups = {member.parent for member in tree.members.values()} | {UNKNOWN}
        self._strangers = 0
        self._paths: dict[str, list[Member]] = {}
        # Usage above the least, which is 1. A group's is the sum of its members'.
        self._used: dict[str, float] = {}
        for entity, amount in usage.items():
            if entity not in self._groups:
                self.add(entity, max(0.0, amount - 1))

    def path(self, entity: str) -> list[Member]:
        """From the root down to the entity."""
        if (path := self._paths.get(entity)) is None:
            if entity not in self._members:
                self._members[entity] = Member(entity, -1, UNKNOWN, 1)
                self._strangers += 1
            member = self._members[entity]
            path = self._paths[entity] = [*self.path(member.parent), member] if member.parent else [member]
        return path

    def add(self, entity: str, amount: float) -> None:
        for member in self.path(entity):
            self._used[member.name] = self._used.get(member.name, 0.0) + amount

    def usage(self, name: str) -> float:
        return 1 + self._used.get(name, 0.0)

    def fraction(self, name: str) -> float:
        member = self.path(name)[-1]
        stranger = member.number == -1 and member.parent == UNKNOWN
        return self._members[UNKNOWN].fraction / self._strangers if stranger else member.fraction

    def rank(self, entity: str, extra: Mapping[str, float] | None = None) -> list[float]:
        """Usage for each share, level by level: the lower goes first. `extra` is usage to count as well, by member."""
        used, more = self._used, extra or {}
        return [
            (1 + used.get(member.name, 0.0) + more.get(member.name, 0.0))
            / (member.fraction or (1.0 if member.number == -1 else 1e-30))
            for member in self.path(entity)[1:]
        ]

    def tree_usage(self, entity: str) -> float:
        """Its part of all usage, with some of its groups' counted against it."""
        total, effective = self.usage(ROOT), 0.0
        for depth, member in enumerate(self.path(entity)[1:]):
            own, above = self.usage(member.name) / total, self.fraction(member.parent)
            part = self.fraction(member.name) / above if depth and above else 0.0
            effective = own + (effective - own) * part
        return effective

    def factor(self, entity: str) -> float:
        """1 with no usage, 0.5 with exactly its share, and towards 0 beyond."""
        fraction = self.fraction(entity)
        return 2 ** -(self.tree_usage(entity) / fraction) if fraction else 0.0

    def is_over(self, entity: str) -> bool:
        return self._used.get(entity, 0.0) > self.fraction(entity) * self._used.get(ROOT, 0.0)

    def is_group(self, name: str) -> bool:
        return name in self._groups

    def __contains__(self, name: str) -> bool:
        return name in self._members

    def walk(self) -> Iterator[Member]:
        """Every member, each group before its own, and later lines first, as pbsfs lists them."""
        children: dict[str, list[Member]] = {}
        for member in self._members.values():
            children.setdefault(member.parent, []).append(member)
        stack = children[""]
        while stack:
            yield (member := stack.pop())
            stack += children.get(member.name, [])
