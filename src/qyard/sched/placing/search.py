"""Finds vnodes for a shape: the first that have room, host by host, in the smallest placement set that will do."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from qyard.model.placement import Placement, Share
from qyard.sched.placing.cluster import SEATS, Node
from qyard.sched.placing.layout import Layout
from qyard.sched.placing.shape import Part, Shape, total_needs
from qyard.sched.placing.timeline import Window, from_units

if TYPE_CHECKING:
    from qyard.sched.placing.leftovers import Leftovers

# Up to this many vnodes, looking at each takes less time than asking the index.
FEW_VNODES = 12
# After this many parts of a select, or hosts tried in vain, those that earlier parts have used up are passed over.
MANY_PARTS, MANY_MISSES = 64, 1000

# Chunks that have their vnodes already, by their position in the select.
Kept = Mapping[int, list[Share]]


def find(shape: Shape, window: Window, kept: Kept | None = None) -> Placement | None:
    if shape.lacking:
        return None
    for number in _sets_to_try(shape, window, kept):
        if shape.place.arrangement == "pack" and (len(shape.parts) > 1 or shape.parts[0].count > 1):
            placement = _pack(shape, window, number)
        else:
            placement = _spread(shape, window, number, kept or {})
        if placement:
            return placement
    return None


def is_indexed(shape: Shape, part: Part) -> bool:
    return part.layout.size > FEW_VNODES or bool(shape.keys) or shape.cluster.sorts_by_use


def may_fit(shape: Shape, window: Window) -> bool:
    """False only if `find` would fail. It builds no placement, so it is far quicker for a wide job."""
    index = shape.cluster.index
    if shape.outline and not index.sets_for(shape, shape.outline, window):
        return False
    return all(next(index.sets(shape, part, window), None) is not None for part in shape.parts[:MANY_PARTS])


def _sets_to_try(shape: Shape, window: Window, kept: Kept | None) -> Iterable[int]:
    if (outline := shape.outline) and not kept and is_indexed(shape, outline.least):
        possible = shape.cluster.index.sets_for(shape, outline, window)
        in_order = shape.cluster.index.sets(shape, shape.parts[0], window) if possible else ()
        return (number for number in in_order if number in possible)
    if not shape.keys:
        return (0,)
    if not kept:
        return shape.cluster.index.sets(shape, shape.parts[0], window)
    used = {shape.cluster.nodes[share.vnode] for chunk in kept.values() for share in chunk}
    return [number for number, found in enumerate(shape.parts[0].layout.sets) if used.issubset(found.nodes)]


def _hosts(shape: Shape, part: Part, window: Window, number: int, count: int) -> Iterable[list[Node]]:
    """The hosts of a set that may have room for a chunk."""
    if is_indexed(shape, part):
        return shape.cluster.index.hosts(shape, part, window, number, count)
    return part.layout.hosts


def _orders(parts: list[Part]) -> Iterator[list[Part]]:
    """As written, and then the hardest first: an easy chunk may have taken the only vnode that suits another."""
    yield parts
    if len(parts) > 1:
        hardest = sorted(parts, key=lambda part: (part.layout.size, [-n for _, n in sorted(part.needs)] or [0]))
        if hardest != parts:
            yield hardest


def _spread(shape: Shape, window: Window, number: int, kept: Kept) -> Placement | None:
    for parts in _orders(shape.parts):
        draft = _Draft(shape, window)
        if kept:
            draft.keep(kept)
        if all(draft.fill(part, draft.hosts_for(part, number)) for part in parts):
            return draft.placement(kept)
    return None


def _pack(shape: Shape, window: Window, number: int) -> Placement | None:
    first, orders, total = shape.parts[0], list(_orders(shape.parts)), total_needs(shape.parts)
    suitable = {part.layout: part.layout.by_host(number) for part in shape.parts if part.layout is not first.layout}
    for host in _hosts(shape, first, window, number, first.count):
        name = host[0].vnode.host
        if not all(name in hosts for hosts in suitable.values()):
            continue
        if len(shape.parts) > 1 and not _Draft(shape, window).may_hold(host[0].host, total.items()):
            continue
        vnodes = {first.layout: host} | {layout: hosts[name] for layout, hosts in suitable.items()}
        for parts in orders:
            draft = _Draft(shape, window)
            if all(draft.fill(part, [vnodes[part.layout]]) for part in parts):
                return draft.placement({})
    return None


class _Draft:
    """A placement in the making."""

    __slots__ = ("_chunks", "_kept", "_leftovers", "_misses", "_rooms", "_shape", "_used", "_window")

    def __init__(self, shape: Shape, window: Window) -> None:
        self._shape = shape
        self._window = window
        # What is left on each node that has been looked at. None if the node may not be used.
        self._rooms: dict[Node, list[int] | None] = {}
        self._chunks: dict[Part, Placement] = {}
        self._kept: dict[Part, int] = {}
        # The hosts or vnodes that may take no further chunk.
        self._used: set[str] = set()
        self._leftovers: dict[Layout, Leftovers] = {}
        # How often a host was tried in vain after the first part.
        self._misses = 0

    def keep(self, kept: Kept) -> None:
        cluster, owners = self._shape.cluster, [part for part in self._shape.parts for _ in range(part.count)]
        for position, chunk in kept.items():
            self._kept[owners[position]] = self._kept.get(owners[position], 0) + 1
            for share in chunk:
                node = cluster.nodes[share.vnode]
                self._used.add(node.vnode.host if self._shape.place.arrangement == "scatter" else share.vnode)
                if room := self._room(node):
                    room[:] = [have - n for have, n in zip(room, cluster.vector(share.amounts, 0), strict=True)]

    def missing(self, part: Part) -> int:
        return part.count - self._kept.get(part, 0)

    def hosts_for(self, part: Part, number: int) -> Iterable[list[Node]]:
        shape, layout = self._shape, part.layout
        if not is_indexed(shape, part) or (len(self._chunks) < MANY_PARTS and self._misses < MANY_MISSES):
            return _hosts(shape, part, self._window, number, self.missing(part))
        if (leftovers := self._leftovers.get(layout)) is None:
            leftovers = self._leftovers[layout] = shape.cluster.index.leftovers(layout, number, self._most_on)
        return leftovers.hosts_for(part.needs)

    def may_hold(self, host: list[Node], needs: Iterable[tuple[int, int]]) -> bool:
        most = self._most_on(host)
        return all(most[column] >= need for column, need in needs)

    def _most_on(self, host: list[Node]) -> list[int]:
        """By column, what one more chunk could get on the host."""
        arrangement, used = self._shape.place.arrangement, self._used
        unused = [node for node in host if node.vnode.name not in used] if arrangement == "vscatter" else host
        rooms = [room for node in unused if (room := self._room(node))]
        if not rooms or (arrangement == "scatter" and host[0].vnode.host in used):
            return [0] * len(host[0].capacity)
        if len(rooms) == 1:
            return rooms[0]
        together = max if arrangement == "vscatter" else sum
        return [together([max(0, have) for have in column]) for column in zip(*rooms, strict=True)]

    def placement(self, kept: Kept) -> Placement:
        chunks = [chunk for part in self._shape.parts for chunk in self._chunks[part]]
        for position in sorted(kept):
            chunks.insert(position, kept[position])
        return chunks

    def fill(self, part: Part, hosts: Iterable[list[Node]]) -> bool:
        """Place the part's chunks on those hosts."""
        chunks = self._chunks[part] = []
        if not (count := self.missing(part)):
            return True
        scatter = self._shape.place.arrangement == "scatter"
        for host in hosts:
            before = len(chunks)
            if not scatter:
                chunks += self._take(part, host, count - len(chunks))
            elif (name := host[0].vnode.host) not in self._used and (taken := self._take(part, host, 1)):
                chunks += taken
                self._used.add(name)
            if len(chunks) == count:
                return True
            self._misses += len(chunks) == before and len(self._chunks) > 1
        return False

    def _take(self, part: Part, host: list[Node], most: int) -> Placement:
        """Up to `most` chunks from one host: whole vnodes' worth first, then chunks made from several."""
        cluster, apart = self._shape.cluster, self._shape.place.arrangement == "vscatter"
        if cluster.sorts_by_use and len(host) > 1:
            host = sorted(host, key=lambda node: cluster.sort_values(cluster.fixed_values(node), node.free))
        chunks: Placement = []
        for node in host:
            if (room := self._room(node)) is None or (apart and node.vnode.name in self._used):
                continue
            count = 1 if apart else most - len(chunks)
            for column, need in part.needs:
                if room[column] < need * count:
                    count = room[column] // need
            if count > 0:
                for column, need in part.needs:
                    room[column] -= need * count
                chunks += [[Share(node.vnode.name, part.amounts)]] * count
                if apart:
                    self._used.add(node.vnode.name)
                if len(chunks) == most:
                    return chunks
        while len(host) > 1 and not apart and len(chunks) < most and (chunk := self._gather(part, host)):
            chunks.append(chunk)
        return chunks

    def _gather(self, part: Part, host: list[Node]) -> list[Share]:
        rooms = [(node, room) for node in host if (room := self._room(node))]
        if any(sum([max(0, room[column]) for _, room in rooms]) < need for column, need in part.needs):
            return []
        cluster, left, chunk = self._shape.cluster, dict(part.needs), list[Share]()
        uncounted = {name: amount for name, amount in part.amounts.items() if cluster.ignores(name)}
        for node, room in rooms:
            amounts = {}
            for column, need in left.items():
                if (taken := min(need, room[column])) > 0:
                    room[column] -= taken
                    left[column] -= taken
                    amounts[cluster.names[column]] = from_units(cluster.catalog[cluster.names[column]], taken)
            if amounts:
                chunk.append(Share(node.vnode.name, amounts if chunk else amounts | uncounted))
        return chunk

    def _room(self, node: Node) -> list[int] | None:
        if node in self._rooms:
            return self._rooms[node]
        window, room = self._window, None
        if node.usable or window.repaired:
            available = node.available(window)
            mode = node.modes[self._shape.place.sharing]
            if available[0] >= (1 if mode == "shared" else SEATS) and (
                mode != "exclhost" or node.has_idle_neighbours(window)
            ):
                room = list(available)
        self._rooms[node] = room
        return room
