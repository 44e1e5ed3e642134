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
    # Answers that are worked out on first use.
    possible: bool | None = None
    reachable: bool | None = None
    # A shape of its family that needs no more in any respect, and was refused when this one was last weighed.
    smaller: "Shape | None" = None
