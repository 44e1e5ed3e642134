"""What a waiting job needs of the vnodes, and a memory of the needs that cannot be met."""

from operator import ge

from qyard.model.ask import Ask
from qyard.model.placement import Placement
from qyard.sched.calendar import seconds
from qyard.sched.placing import search
from qyard.sched.placing.shape import Shape
from qyard.sched.placing.shapes import is_reachable
from qyard.sched.placing.timeline import FOREVER, IDLE, Claims, Window, all_allow


def lengths_of(ask: Ask) -> tuple[int, int]:
    """How long a job is expected to take, and how long it may. One that can shrink counts with its least."""
    longest = seconds(ask, "min_walltime") or seconds(ask, "walltime") or FOREVER
    return min(seconds(ask, "soft_walltime") or longest, longest), longest


class Demand:
    """A shape, for a length of time."""

    __slots__ = ("__weakref__", "family", "lengths", "shape", "size", "smaller")

    def __init__(self, shape: Shape, lengths: tuple[int, int]) -> None:
        self.shape = shape
        self.lengths = lengths
        self.family: object = shape.family
        self.size = (*shape.size, *lengths)
        # A demand that needs no more in any respect, and was refused when this one was last weighed.
        self.smaller: Demand | None = None

    def find(self, window: Window) -> Placement | None:
        return search.find(self.shape, window)

    def may_fit(self, window: Window) -> bool:
        return search.may_fit(self.shape, window)

    @property
    def is_wide(self) -> bool:
        return all(search.is_indexed(self.shape, part) for part in self.shape.parts)

    @property
    def is_reachable(self) -> bool:
        return is_reachable(self.shape)

    def claims(self, placement: Placement) -> Claims:
        return self.shape.cluster.claims_for(placement, self.shape.place.sharing)


class Resumption(Demand):
    """A suspended job goes on where it is."""

    __slots__ = ("_claims", "_placement")

    def __init__(self, shape: Shape, lengths: tuple[int, int], placement: Placement, claims: Claims) -> None:
        super().__init__(shape, lengths)
        self.family = object()
        self._placement = placement
        self._claims = claims

    def find(self, window: Window) -> Placement | None:
        return self._placement if all_allow(self._claims, window) else None

    @property
    def is_wide(self) -> bool:
        return False

    @property
    def is_reachable(self) -> bool:
        return all_allow(self._claims, IDLE)

    def claims(self, placement: Placement) -> Claims:
        return list(self._claims)


class Sieve:
    """Refusals that stand until something is given back. Each also stands for every larger demand of its family."""

    __slots__ = ("_smallest", "refused")

    def __init__(self) -> None:
        self.refused: set[Demand | None] = set()
        self._smallest: dict[object, list[Demand]] = {}

    def refuses(self, demand: Demand) -> bool:
        refused = self.refused
        if demand in refused:
            return True
        if demand.smaller not in refused:
            size = demand.size
            for other in self._smallest.get(demand.family, ()):
                if all(map(ge, size, other.size)):
                    demand.smaller = other
                    break
            else:
                return False
        refused.add(demand)
        return True

    def add(self, demand: Demand) -> None:
        demand.smaller = None
        self.refused.add(demand)
        size, others = demand.size, self._smallest.get(demand.family, ())
        self._smallest[demand.family] = [demand, *[other for other in others if not all(map(ge, other.size, size))]]
