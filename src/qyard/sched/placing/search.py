"""Finds vnodes for a shape: the first that have room, host by host, in the smallest placement set that will do."""

from collections.abc import Iterable, Iterator, Mapping

from qyard.model.placement import Placement, Share
from qyard.sched.placing.cluster import SEATS, Node
from qyard.sched.placing.layout import Layout
from qyard.sched.placing.shape import Part, Shape
from qyard.sched.placing.timeline import Window, from_units

# Up to this many vnodes, looking at each takes less time than asking the index.
FEW_VNODES = 12
# From this many parts of a select on, the hosts that earlier parts have filled are not looked at again.
MANY_PARTS = 64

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
    return all(next(shape.cluster.index.sets(shape, part, window), None) is not None for part in shape.parts)


def _sets_to_try(shape: Shape, window: Window, kept: Kept | None) -> Iterable[int]:
    if not shape.keys:
        return (0,)
    if not kept:
        return shape.cluster.index.sets(shape, shape.parts[0], window)
    used = {shape.cluster.nodes[share.vnode] for chunk in kept.values() for share in chunk}
    return [number for number, found in enumerate(shape.parts[0].layout.sets) if used.issubset(found.nodes)]


def _hosts(shape: Shape, part: Part, window: Window, number: int, count: int, first: int = 0) -> Iterable[list[Node]]:
    """The hosts of a set that may have room for a chunk."""
    if is_indexed(shape, part):
        return shape.cluster.index.hosts(shape, part, window, number, count, first)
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
        for placed, part in enumerate(parts):
            if placed < MANY_PARTS or shape.cluster.sorts_by_use:
                hosts = _hosts(shape, part, window, number, draft.missing(part))
            else:
                hosts = draft.hosts_left(part, number)
            if not draft.fill(part, hosts):
                break
        else:
            return draft.placement(kept)
    return None


def _pack(shape: Shape, window: Window, number: int) -> Placement | None:
    first, *others = shape.parts
    suitable = {part: part.layout.by_host(number) for part in others}
    for host in _hosts(shape, first, window, number, first.count):
        for parts in _orders(shape.parts):
            draft = _Draft(shape, window)
            for part in parts:
                if not draft.fill(part, [host if part is first else suitable[part].get(host[0].vnode.host, [])]):
                    break
            else:
                return draft.placement({})
    return None


class _Draft:
    """A placement in the making."""

    __slots__ = ("_chunks", "_filled", "_kept", "_least", "_rooms", "_shape", "_used", "_window")

    def __init__(self, shape: Shape, window: Window) -> None:
        self._shape = shape
        self._window = window
        # What is left on each node that has been looked at. None if the node may not be used.
        self._rooms: dict[Node, list[int] | None] = {}
        self._chunks: dict[Part, Placement] = {}
        self._kept: dict[Part, int] = {}
        # The hosts or vnodes that may take no further chunk.
        self._used: set[str] = set()
        # For each layout, the position before which no host can take a chunk of any part.
        self._filled: dict[Layout, int] = {}
        # What every chunk needs, once that is asked.
        self._least: list[tuple[int, int]] = []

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

    def hosts_left(self, part: Part, number: int) -> Iterator[list[Node]]:
        """The first host that is not full will mostly do, which saves asking the index."""
        if not self._filled:
            needs = [dict(one.needs) for one in self._shape.parts]
            self._least = [(column, min([one.get(column, 0) for one in needs])) for column in needs[0]]
        hosts, (first, end) = part.layout.hosts, part.layout.ranges.get(number, (0, 0))
        first = self._filled.get(part.layout, first)
        while first < end and self._is_full(hosts[first]):
            first += 1
        self._filled[part.layout] = first
        if first < end:
            yield hosts[first]
            yield from _hosts(self._shape, part, self._window, number, self.missing(part), first)

    def _is_full(self, host: list[Node]) -> bool:
        arrangement = self._shape.place.arrangement
        if arrangement == "scatter" and host[0].vnode.host in self._used:
            return True
        unused = [node for node in host if node.vnode.name not in self._used] if arrangement == "vscatter" else host
        rooms = [room for node in unused if (room := self._room(node))]
        return not rooms or any(sum([max(0, room[at]) for room in rooms]) < need for at, need in self._least)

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
            if not scatter:
                chunks += self._take(part, host, count - len(chunks))
            elif (name := host[0].vnode.host) not in self._used and (taken := self._take(part, host, 1)):
                chunks += taken
                self._used.add(name)
            if len(chunks) == count:
                return True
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
