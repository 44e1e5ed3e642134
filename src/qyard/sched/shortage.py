"""Finds out what a shape that does not fit is short of."""

from msgspec.structs import replace

from qyard.sched.placing import search
from qyard.sched.placing.layout import Matches
from qyard.sched.placing.shape import Shape
from qyard.sched.placing.shapes import Shapes, is_possible
from qyard.sched.placing.timeline import AS_BUILT, Vector, Window, from_units
from qyard.sched.refusal import Cause, Refusal, shown

_VALUES_SHOWN = 8


class Shortages:
    """For one cluster, as it stands at one moment."""

    def __init__(self, shapes: Shapes, now: int) -> None:
        self._shapes = shapes
        self._now = Window(now, now, now + 1)
        self._totals: dict[Matches, tuple[Vector, Vector]] = {}
        self._found: dict[Shape, Refusal | None] = {}

    def of(self, shape: Shape, smaller: Shape | None = None) -> Refusal | None:
        """None if only later bookings can be in its way. What a smaller shape lacks may stand in, to save a search."""
        if shape not in self._found:
            self._found[shape] = self._find(shape, smaller)
        return self._found[shape]

    def _find(self, shape: Shape, smaller: Shape | None) -> Refusal | None:
        if not self._shapes.layouts.matching(shape.pool):
            return Refusal(Cause.VNODES)
        if not is_possible(shape):
            if shape.keys:
                return Refusal(Cause.PLACEMENT_SET, never=True)
            return self._unmatched(shape) or self._in_total(shape, True) or self._in_chunks(shape, AS_BUILT)
        if refusal := self._in_total(shape, False):
            return refusal
        if smaller and smaller is not shape and is_possible(smaller):
            return self.of(smaller)
        return None if search.find(shape, self._now) else self._in_chunks(shape, self._now)

    def _unmatched(self, shape: Shape) -> Refusal | None:
        layouts = self._shapes.layouts
        for chunk in shape.chunks:
            for count, (name, wanted) in enumerate(chunk.matches, 1):
                if not layouts.matching(shape.pool + chunk.matches[:count]):
                    others = layouts.matching(shape.pool + chunk.matches[: count - 1])
                    offered = sorted({node.traits[name] for node in others[:1000] if name in node.traits})
                    unset = "False" if shape.cluster.catalog[name].type == "boolean" else '""'
                    listed = ",".join(offered[:_VALUES_SHOWN]) + ",..." * (len(offered) > _VALUES_SHOWN)
                    return Refusal(Cause.RESOURCE, True, name, wanted, total=listed or unset)
        return None

    def _in_total(self, shape: Shape, never: bool) -> Refusal | None:
        cluster, wanted = shape.cluster, dict[str, float]()
        for chunk in shape.chunks:
            for name, amount in chunk.amounts:
                wanted[name] = wanted.get(name, 0) + chunk.count * amount
        sums = self._sums(shape.pool)
        for name, amount in wanted.items():
            resource, column = cluster.catalog[name], cluster.columns.get(name)
            free, total = (from_units(resource, vector[column]) if column else 0 for vector in sums)
            if amount > (total if never else free) and not cluster.ignores(name):
                return Refusal(Cause.RESOURCE, never, name, *shown(resource, amount, total if never else free, total))
        return None

    def _sums(self, pool: Matches) -> tuple[Vector, Vector]:
        if pool not in self._totals:
            nodes = self._shapes.layouts.matching(pool)
            rooms = [node.room(self._now) for node in nodes]
            free = tuple(sum([n for n in column if n > 0]) for column in zip(*rooms, strict=True))
            self._totals[pool] = free, tuple(map(sum, zip(*[node.capacity for node in nodes], strict=True)))
        return self._totals[pool]

    def _in_chunks(self, shape: Shape, window: Window) -> Refusal:
        """Ask for the resources one by one, until it no longer fits."""
        names = list(dict.fromkeys(name for chunk in shape.chunks for name, amount in chunk.amounts if amount))
        for count in range(len(names) + 1):
            asked = [tuple(pair for pair in chunk.amounts if pair[0] in names[:count]) for chunk in shape.chunks]
            chunks = tuple(replace(chunk, amounts=some) for chunk, some in zip(shape.chunks, asked, strict=True))
            if not search.find(self._shapes.make(chunks, shape.place, shape.pool, ()), window):
                if count:
                    return Refusal(Cause.RESOURCE, window.idle, names[count - 1])
                break
        else:
            return Refusal(Cause.PLACEMENT_SET, resource=",".join(shape.keys))
        return Refusal(Cause.VNODES, window.idle)
