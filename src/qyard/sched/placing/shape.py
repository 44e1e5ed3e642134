"""A select and place, made ready for searching one cluster."""

from dataclasses import dataclass, field

from qyard.model.ask import Chunk, Place
from qyard.model.values import Amount
from qyard.sched.placing.cluster import Cluster
from qyard.sched.placing.layout import Layout, Matches
from qyard.sched.placing.timeline import Vector


@dataclass(slots=True, eq=False)
class Part:
    """The equal chunks of one part of a select."""

    count: int
    amounts: dict[str, Amount]
    # The columns that a chunk takes from, and how much.
    needs: list[tuple[int, int]]
    layout: Layout


def total_needs(parts: list[Part]) -> dict[int, int]:
    total: dict[int, int] = {}
    for part in parts:
        for column, need in part.needs:
            total[column] = total.get(column, 0) + need * part.count
    return total


class Outline:
    """A select of many parts in brief: where this finds no room, the select cannot."""

    def __init__(self, parts: list[Part], anywhere: Layout) -> None:
        self.total = total_needs(parts)
        needs = [dict(part.needs) for part in parts]
        least = [(column, need) for column in self.total if (need := min([one.get(column, 0) for one in needs]))]
        # As many chunks, each no larger in any respect than the smallest.
        self.least = Part(sum([part.count for part in parts]), {}, least, anywhere)


@dataclass(slots=True, weakref_slot=True, eq=False)
class Family:
    """Shapes that differ only in size. Where one does not fit no larger one does, and the reverse."""

    # The largest sizes known to fit the idle cluster: with every vnode in service, and with those that now are.
    possible: list[Vector] = field(default_factory=list)
    reachable: list[Vector] = field(default_factory=list)


@dataclass(slots=True, weakref_slot=True, eq=False)
class Shape:
    cluster: Cluster
    chunks: tuple[Chunk, ...]
    place: Place
    # What limits it to some of the vnodes before placement sets are made, and the resources that make those.
    pool: Matches
    keys: tuple[str, ...]
    parts: list[Part]
    family: Family
    size: Vector
    # A resource that it needs and no vnode has.
    lacking: str
    outline: Outline | None
    # Answers that are worked out on first use.
    possible: bool | None = None
    reachable: bool | None = None
    # A shape of its family that needs no more in any respect, and was refused when this one was last weighed.
    smaller: "Shape | None" = None
