"""Rules out, with numpy, the hosts that cannot have room. The search then checks the few that are left."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from qyard.sched.placing.cluster import SEATS, Cluster, Node
from qyard.sched.placing.columns import Columns, Floats, Rows
from qyard.sched.placing.layout import Layout
from qyard.sched.placing.leftovers import Leftovers
from qyard.sched.placing.shape import Outline, Part, Shape
from qyard.sched.placing.timeline import Window

# Hosts are looked at in stretches that grow, since the first few usually suffice.
FIRST_STRETCH = 512
# A sum of floats may fall a little short.
_ROUNDING = 1 - 1e-9


class _Arrays:
    """A layout's nodes as row numbers, with the host and the set of each."""

    def __init__(self, layout: Layout) -> None:
        sizes = np.array([len(host) for host in layout.hosts], np.intp)
        self.rows = np.array([node.row for host in layout.hosts for node in host], np.intp)
        self.first_row: list[int] = [0, *sizes.cumsum().tolist()]
        self.host_of = np.arange(len(sizes)).repeat(sizes)
        self.several = len(self.rows) > len(sizes)
        self.set_of = np.array(list(layout.ranges), np.intp).repeat([b - a for a, b in layout.ranges.values()])
        self.set_ends = [end for _, end in layout.ranges.values()]
        # By column: the positions of the nodes that have a seat and any of it, and the era that this holds for.
        self.open: dict[int, tuple[int, Rows]] = {}
        # Sets of equal size share a rank.
        self.rank = np.cumsum([0, *[a.size != b.size for a, b in pairwise(layout.sets)]])


def _arrays(layout: Layout) -> _Arrays:
    if not isinstance(layout.columns, _Arrays):
        layout.columns = _Arrays(layout)
    return layout.columns


class Index:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.columns = Columns(cluster)
        # While nothing gains room: the host before which a part of some length found none, alone or in a whole set.
        self._barren: dict[tuple[Part, int, bool], int] = {}
        # Goes up whenever anything gains room.
        self._era = 0

    def sets(self, shape: Shape, part: Part, window: Window) -> Iterator[int]:
        """The sets that may hold all of a part: the smallest first, and of equal ones the fullest."""
        arrays = _arrays(part.layout)
        if not shape.keys:
            yield from (0 for _ in self._stretches(shape, part, window, 0, part.count))
            return
        key, first = self._resume(part, window, in_sets=True)
        stride = self._stride(part, window)
        while first < len(part.layout.hosts):
            end = arrays.set_ends[min(bisect_left(arrays.set_ends, first + stride), len(arrays.set_ends) - 1)]
            hosts, counts = self._count(shape, part, window, first, end)
            numbers = (np.bincount(arrays.set_of[hosts], counts) >= part.count).nonzero()[0]
            if key and self._barren.get(key, 0) == first:
                self._barren[key] = part.layout.ranges[int(numbers[0])][0] if len(numbers) else end
            yield from self._fullest_first(arrays, numbers, first, end)
            first, stride = end, stride * 4

    def sets_for(self, shape: Shape, outline: Outline, window: Window) -> set[int]:
        """The sets that may hold the outline's chunks, and have its total between their vnodes."""
        arrays = _arrays(outline.least.layout)
        if numbers := set(self.sets(shape, outline.least, window)):
            positions, room = self.columns.with_room(arrays.rows, window, [], shape.place.sharing, arrays.several)
            set_of = arrays.set_of[arrays.host_of[positions]]
            for column, total in outline.total.items():
                sums = np.bincount(set_of, np.maximum(room[column], 0))
                numbers &= set((sums >= total * _ROUNDING).nonzero()[0].tolist())
        return numbers

    def _fullest_first(self, arrays: _Arrays, numbers: Rows, first: int, end: int) -> list[int]:
        if len(numbers) > 1 and (ncpus := self._cluster.columns.get("ncpus")):
            span = slice(arrays.first_row[first], arrays.first_row[end])
            free = np.bincount(arrays.set_of[arrays.host_of[span]], self.columns.free[ncpus][arrays.rows[span]])
            numbers = numbers[np.lexsort((free[numbers], arrays.rank[numbers]))]
        return list(numbers.tolist())

    def hosts(self, shape: Shape, part: Part, window: Window, number: int, count: int) -> Iterator[list[Node]]:
        """The hosts of a set that may hold a chunk, in order. None at all if they cannot hold `count` chunks."""
        for found in self._stretches(shape, part, window, number, count):
            for at in range(0, len(found), 64):
                for position in found[at : at + 64].tolist():
                    host = part.layout.hosts[position]
                    yield host
                    # The search wants more. If a booking was in its way here, the next search need not look.
                    for node in host:
                        if node.promised or node.reserved:
                            self.columns.learn(node, window, part.needs, shape.place.sharing)

    def leftovers(self, layout: Layout, number: int, measure: Callable[[list[Node]], list[int]]) -> Leftovers:
        """Over all the hosts of a set, in the order in which they are tried."""
        positions: Rows = np.arange(*layout.ranges.get(number, (0, 0)))
        if self._cluster.sorts_by_use:
            self._refresh()
            positions = self._by_use(layout, positions)
        return Leftovers([layout.hosts[at] for at in positions.tolist()], len(self._cluster.columns) + 1, measure)

    def _stretches(self, shape: Shape, part: Part, window: Window, number: int, count: int) -> Iterator[Rows]:
        first, last = part.layout.ranges.get(number, (0, 0))
        key, barren = self._resume(part, window, in_sets=False)
        first = max(first, barren)
        stride = last if self._cluster.sorts_by_use else self._stride(part, window) + count
        found: list[Rows] = []
        while first < last:
            end = min(last, first + stride)
            hosts, counts = self._count(shape, part, window, first, end)
            if key and self._barren.get(key, 0) == first:
                self._barren[key] = int(hosts[0]) if len(hosts) else end
            found.append(self._by_use(part.layout, hosts) if self._cluster.sorts_by_use else hosts)
            if len(hosts) and (count <= len(hosts) or (count := count - int(counts.sum())) <= 0):
                yield from found
                found, count = [], 0
            first, stride = end, stride * 4

    def _refresh(self) -> None:
        if self.columns.refresh() or len(self._barren) > 20_000:
            self._barren.clear()
            self._era += 1

    def _resume(self, part: Part, window: Window, in_sets: bool) -> tuple[tuple[Part, int, bool] | None, int]:
        self._refresh()
        if window.idle or window.victims or window.start > window.now or window.until <= window.start:
            return None, 0
        key = part, window.until - window.start, in_sets
        return key, self._barren.get(key, 0)

    def _open(self, part: Part, window: Window) -> Rows | None:
        """On a full cluster few nodes are worth comparing. None stands for all."""
        arrays = _arrays(part.layout)
        if arrays.several or not part.needs or window.idle or window.victims or window.start > window.now:
            return None
        column, free = part.needs[0][0], self.columns.free
        era, positions = arrays.open.get(column, (-1, arrays.rows))
        if era != self._era:
            positions = ((free[0] > 0) & (free[column] > 0))[arrays.rows].nonzero()[0]
            arrays.open[column] = self._era, positions
        return positions

    def _stride(self, part: Part, window: Window) -> int:
        positions = self._open(part, window)
        return FIRST_STRETCH * (1 if positions is None else (part.layout.size // (len(positions) + 1)) ** 2 or 1)

    def _by_use(self, layout: Layout, hosts: Rows) -> Rows:
        """Those hosts in the order of their best vnodes."""
        arrays, columns = _arrays(layout), self.columns
        positions = np.isin(arrays.host_of, hosts).nonzero()[0] if arrays.several else hosts
        rows = arrays.rows[positions]
        values = self._cluster.sort_values(list(columns.fixed.take(rows, 1)), list(columns.free.take(rows, 1)))
        ordered: Rows = arrays.host_of[positions[np.lexsort(values[::-1])]]
        return ordered[np.sort(np.unique(ordered, return_index=True)[1])] if arrays.several else ordered

    def _count(self, shape: Shape, part: Part, window: Window, first: int, end: int) -> tuple[Rows, Floats]:
        """Those of a stretch of hosts that may hold a chunk, and at most how many each holds."""
        arrays, arrangement = _arrays(part.layout), shape.place.arrangement
        span = arrays.first_row[first], arrays.first_row[end]
        opened = self._open(part, window)
        among = np.arange(*span) if opened is None else opened[slice(*opened.searchsorted(span).tolist())]
        gathers = arrays.several and arrangement != "vscatter"
        needs = [] if gathers else part.needs
        rows = arrays.rows[among]
        positions, room = self.columns.with_room(rows, window, needs, shape.place.sharing, arrays.several)
        hosts = arrays.host_of[among[positions]]
        if not len(hosts):
            return hosts, room[0]
        if arrays.several:
            starts = np.diff(hosts, prepend=-1).nonzero()[0]
            room = np.add.reduceat(np.maximum(room, 0) if gathers else np.ones_like(room), starts, axis=1)
            hosts = hosts[starts]
            if not gathers:
                return hosts, room[0]
        elif arrangement in ("scatter", "vscatter") or part.count == 1:
            return hosts, np.ones(len(hosts))
        counts = np.full(len(hosts), 1.0 if arrangement == "scatter" else float(SEATS))
        for column, need in part.needs:
            np.minimum(counts, np.floor(room[column] / need), out=counts)
        enough = (counts >= (part.count if arrangement == "pack" else 1)).nonzero()[0]
        return hosts[enough], counts[enough]
