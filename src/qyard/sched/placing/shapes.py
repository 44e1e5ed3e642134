"""Makes the shapes of one cluster, and knows which of them could ever fit."""

from collections import deque
from collections.abc import Iterator
from operator import ge
from weakref import WeakValueDictionary

from msgspec.structs import replace

from qyard.model.ask import SCHEDSELECT, Ask, Chunk, Place
from qyard.sched.placing import search
from qyard.sched.placing.cluster import MULTINODE, QUEUE, Cluster
from qyard.sched.placing.layout import Layouts, Matches
from qyard.sched.placing.shape import Family, Outline, Part, Shape
from qyard.sched.placing.timeline import AS_BUILT, IDLE, Vector, Window, to_units

_MULTINODE: Matches = ((MULTINODE, "True"),)
_MANY_VNODES = 1000


class Shapes:
    def __init__(self, cluster: Cluster, only_explicit: bool, may_span: bool) -> None:
        self.cluster = cluster
        self.layouts = Layouts(cluster, only_explicit)
        self._may_span = may_span
        self._shapes: WeakValueDictionary[tuple[object, ...], Shape] = WeakValueDictionary()
        self._families: WeakValueDictionary[tuple[object, ...], Family] = WeakValueDictionary()
        # Keeps a shape from one job to the next when the queue empties in between.
        self._recent: deque[Shape] = deque(maxlen=256)

    def __len__(self) -> int:
        return len(self._shapes)

    def prepare(self) -> Iterator[None]:
        """Make, step by step, what the first shape would otherwise have to make all at once."""
        if len(self.cluster.nodes) > _MANY_VNODES:
            for name in (QUEUE, MULTINODE):
                self.layouts.by_value(name)
                yield
            for implied in ((), _MULTINODE):
                self.layouts.of(self.pool_of(""), implied, ())
                yield
            _ = self.cluster.index
            yield

    def pool_of(self, queue: str) -> Matches:
        """A queue that has vnodes of its own uses only those, and no other queue uses them."""
        return ((QUEUE, queue if queue in self.layouts.by_value(QUEUE) else ""),)

    def of(self, ask: Ask, pool: Matches, keys: tuple[str, ...]) -> Shape:
        """`keys` is the node_group_key that applies if the request names no group of its own."""
        key = ask[SCHEDSELECT], ask["place"], pool, keys
        if (shape := self._shapes.get(key)) is None:
            shape = self.make(ask.chunks, ask.place, pool, (ask.place.group,) if ask.place.group else keys)
            if shape.keys and self._may_span and not is_possible(shape):
                shape = self.make(ask.chunks, ask.place, pool, ())
            self._shapes[key] = shape
            self._recent.append(shape)
        return shape

    def make(self, chunks: tuple[Chunk, ...], place: Place, pool: Matches, keys: tuple[str, ...]) -> Shape:
        columns, catalog = self.cluster.columns, self.cluster.catalog
        if sum(chunk.count for chunk in chunks) == 1:
            place = replace(place, arrangement="pack")
        implied: Matches = () if place.arrangement == "pack" else _MULTINODE
        parts, lacking = [], ""
        for chunk in chunks:
            wanted = {name: to_units(catalog[name], amount) for name, amount in chunk.amounts if amount}
            lacking = next((name for name in wanted if not (name in columns or self.cluster.ignores(name))), lacking)
            needs = [(columns[name], units) for name, units in wanted.items() if name in columns and units]
            layout = self.layouts.of(pool, chunk.matches + implied, keys)
            parts.append(Part(chunk.count, dict(chunk.amounts), needs, layout))
        first = parts[0]
        size = (
            (first.count, *[dict(first.needs).get(column, 0) for column in columns.values()]) if len(parts) == 1 else ()
        )
        kin = (first.layout if len(parts) == 1 else chunks, place, pool, keys, lacking)
        family = self._families.setdefault(kin, Family())
        outline = Outline(parts, self.layouts.of(pool, implied, keys)) if len(parts) > search.MANY_PARTS else None
        return Shape(self.cluster, chunks, place, pool, keys, parts, family, size, lacking, outline)

    def forget_service(self) -> None:
        """Call this when vnodes have gone out of service or come back."""
        for shape in self._shapes.values():
            shape.reachable = None
        for family in self._families.values():
            family.reachable.clear()


def is_possible(shape: Shape) -> bool:
    """Whether it fits the idle cluster, with every vnode in service."""
    if shape.possible is None:
        shape.possible = _fits(shape, AS_BUILT, shape.family.possible)
    return shape.possible


def is_reachable(shape: Shape) -> bool:
    """Whether it fits once the jobs have ended, on the vnodes that are in service."""
    if shape.reachable is None:
        shape.reachable = _fits(shape, IDLE, shape.family.reachable)
    return shape.reachable


def _fits(shape: Shape, window: Window, largest: list[Vector]) -> bool:
    if any(all(map(ge, size, shape.size)) for size in largest):
        return True
    if not search.find(shape, window):
        return False
    largest[:] = [size for size in largest if not all(map(ge, shape.size, size))] + [shape.size]
    return True
