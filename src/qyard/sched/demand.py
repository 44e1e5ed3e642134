"""What a waiting job needs of the vnodes, and a memory of the needs that cannot be met."""

from operator import ge
from typing import Any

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

    __slots__ = ("__weakref__", "bare", "family", "is_wide", "lengths", "shape", "size", "smaller")

    def __init__(self, shape: Shape, lengths: tuple[int, int]) -> None:
        self.shape = shape
        self.lengths = lengths
        # What is refused when there is no room for any length of time.
        self.bare: Demand | Shape = shape
        self.is_wide = all(search.is_indexed(shape, part) for part in shape.parts)
        self.family: object = shape.family
        self.size = (*shape.size, *lengths)
        # A demand that needs no more in any respect, and was refused when this one was last weighed.
        self.smaller: Demand | None = None

    def find(self, window: Window) -> Placement | None:
        return search.find(self.shape, window)

    @property
    def chunks(self) -> int:
        return sum(part.count for part in self.shape.parts)

    def may_fit(self, window: Window) -> bool:
        """False only if `find` would fail."""
        return search.may_fit(self.shape, window) if self.is_wide else self.find(window) is not None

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
        self.bare, self.family, self.is_wide = self, object(), False
        self._placement = placement
        self._claims = claims

    def find(self, window: Window) -> Placement | None:
        return self._placement if all_allow(self._claims, window) else None

    @property
    def is_reachable(self) -> bool:
        return all_allow(self._claims, IDLE)

    def claims(self, placement: Placement) -> Claims:
        return list(self._claims)


class Sieve:
    """Refusals that stand until something is given back. Each also stands for all that is larger in its family.

    A demand is refused because of bookings. A bare shape is refused if there is no room for any length of time.
    """

    __slots__ = ("_smallest", "added", "refused")

    def __init__(self) -> None:
        self.refused: set[object] = set()
        # Those that were searched for, in turn.
        self.added: list[Demand | Shape] = []
        self._smallest: dict[tuple[type, object], list[Any]] = {}

    def refuses(self, demand: Demand) -> bool:
        return bool(self.refused) and (self._covers(demand.bare) or self._covers(demand))

    def _covers(self, need: Demand | Shape) -> bool:
        refused = self.refused
        if need in refused:
            return True
        if need.smaller not in refused:
            size = need.size
            for other in self._smallest.get((type(need), need.family), ()):
                if all(map(ge, size, other.size)):
                    need.smaller = other
                    break
            else:
                return False
        refused.add(need)
        return True

    def add(self, need: Demand | Shape) -> None:
        need.smaller = None
        self.added.append(need)
        self.refused.add(need)
        size, key = need.size, (type(need), need.family)
        self._smallest[key] = [need, *[one for one in self._smallest.get(key, ()) if not all(map(ge, one.size, size))]]
