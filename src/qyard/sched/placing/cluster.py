"""The vnodes as the scheduler sees them: each a timeline, in the order in which they are tried."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from qyard.model.placement import Placement, by_vnode, shares
from qyard.model.resources import Catalog
from qyard.model.values import Amount
from qyard.model.vnode import Vnode
from qyard.sched.config import NODE_PRIORITY, Options
from qyard.sched.placing.timeline import Claims, Timeline, Vector, Window, to_units

if TYPE_CHECKING:
    from qyard.sched.placing.index import Index

# The first column of every vector counts seats. A job that shares a vnode takes one, and any other takes them all.
SEATS = 1 << 30
_PLENTY = 1 << 62

# Attributes of a vnode that are matched as its resources are. No resource can have these names.
QUEUE, RESERVABLE, MULTINODE = "@queue", "@resv_enable", "@multinode"
# Matches the vnodes of a comma-separated list.
NAMED = "@named"
# By a vnode's `sharing` and then by what a place says: how a job holds the vnode.
_MODES: dict[str, dict[str, str]] = {}


def traits_of(vnode: Vnode) -> dict[str, str]:
    """All that the scheduler uses of a vnode's settings."""
    settings = vnode.settings
    return {
        "host": vnode.host,
        "vnode": vnode.name,
        **vnode.available,
        NAMED: vnode.name,
        QUEUE: vnode.queue,
        RESERVABLE: str(settings.text("resv_enable") != "False"),
        MULTINODE: str(not settings.flag("no_multinode_jobs")),
        "@sharing": settings.text("sharing"),
        "@priority": settings.text("Priority"),
    }


class Node(Timeline):
    __slots__ = ("_settings", "host", "modes", "rank", "row", "traits", "vnode")

    def __init__(self, cluster: "Cluster", vnode: Vnode, capacity: Vector) -> None:
        super().__init__(cluster.names, capacity, cluster.changes)
        self.vnode = vnode
        self.usable = vnode.usable
        self.row = 0
        self.host: list[Node] = []
        self.take_settings(cluster, capacity)

    def take_settings(self, cluster: "Cluster", capacity: Vector) -> None:
        vnode = self.vnode
        self._settings, self.traits = vnode.settings, traits_of(vnode)
        if (sharing := self.traits["@sharing"]) not in _MODES:
            _MODES[sharing] = {asked: vnode.sharing_for(asked) for asked in ("", "shared", "excl", "exclhost")}
        self.modes = _MODES[sharing]
        self.rank = tuple(cluster.sort_values(cluster.fixed_values(self), None))
        if capacity != self.capacity:
            self.free = tuple([n + new - old for n, new, old in zip(self.free, capacity, self.capacity, strict=True)])
            self.capacity = capacity

    def has_new_traits(self) -> bool:
        return self.vnode.settings is not self._settings and self.traits != traits_of(self.vnode)

    def clear(self) -> None:
        """Let go of all that is large or leads back to it. It cannot be used after this."""
        for part in (self.host, self.held, self.reserved, self.traits):
            part.clear()

    def available(self, window: Window) -> Vector:
        """The room that a job can be given."""
        return self.room(window)

    def has_idle_neighbours(self, window: Window) -> bool:
        """Whether nothing else is on the other vnodes of its host."""
        return all(other is self or other.available(window)[0] >= SEATS for other in self.host)


class Cluster:
    """All vnodes, or the parts of them that a running reservation has. Add the nodes, then `arrange` them."""

    def __init__(self, catalog: Catalog, options: Options, resources: Iterable[str]) -> None:
        self.catalog = catalog
        self.options = options
        self.names = ("", *resources)
        self.columns = {name: column for column, name in enumerate(self.names) if name}
        self.nodes: dict[str, Node] = {}
        self.changes: dict[Timeline, bool] = {}
        self.sorts_by_use = any(key.basis != "total" and key.name in self.columns for key in options.node_sort_key)
        self._vectors: dict[tuple[object, ...], Vector] = {}

    def ignores(self, name: str) -> bool:
        """As in PBS, vmem is only a limit on the job until the site gives a vnode some."""
        return name == "vmem" and name not in self.columns

    def capacity_of(self, vnode: Vnode) -> Vector:
        endless = self.options.resource_unset_infinite
        capacity = self.vector(vnode.capacity, SEATS)
        if not endless:
            return capacity
        pairs = zip(self.names, capacity, strict=True)
        return tuple([_PLENTY if name in endless and name not in vnode.capacity else n for name, n in pairs])

    def arrange(self) -> None:
        """Put the nodes in order, with those of one host together."""
        hosts: dict[str, list[Node]] = {}
        for node in sorted(self.nodes.values(), key=attrgetter("rank")):
            node.host = hosts.setdefault(node.vnode.host, [])
            node.host.append(node)
        self.nodes = {node.vnode.name: node for host in hosts.values() for node in host}
        for row, node in enumerate(self.nodes.values()):
            node.row = row

    def fixed_values(self, node: Node) -> list[float]:
        """What each node_sort_key makes of the node when it is idle and wholly unused."""
        return [self._fixed_value(node, key.name) for key in self.options.node_sort_key]

    def _fixed_value(self, node: Node, name: str) -> float:
        if name == NODE_PRIORITY:
            return int(node.traits["@priority"] or 0)
        resource = self.catalog.get(name)
        known = resource and resource.numeric and name in node.traits
        return to_units(resource, resource.amount(node.traits[name])) if resource and known else 0

    def sort_values(self, fixed: Sequence[Any], free: Sequence[Any] | None) -> list[Any]:
        """The lowest go first. It takes one node's numbers, or columns of them. Without `free`, use is ignored."""
        values = []
        for key, total in zip(self.options.node_sort_key, fixed, strict=True):
            value = total
            if key.basis != "total" and (column := self.columns.get(key.name)):
                value = 0 if free is None else free[column] if key.basis == "unused" else total - free[column]
            values.append(-value if key.high else value)
        return values

    @cached_property
    def index(self) -> "Index":
        # A small cluster never gets here, and so does without numpy.
        from qyard.sched.placing.index import Index

        return Index(self)

    def look_ahead(self) -> Iterator[None]:
        """Prepare the index, if there is one, for searches at later times."""
        return self.index.columns.look_ahead() if "index" in vars(self) else iter(())

    def forget(self) -> None:
        """Drop the index, which is made again when it is needed."""
        self.changes.clear()
        vars(self).pop("index", None)

    def vector(self, amounts: dict[str, Amount], seats: int) -> Vector:
        key = (seats, *amounts.items())
        if (vector := self._vectors.get(key)) is None:
            if len(self._vectors) > 10_000:
                self._vectors.clear()
            units = [to_units(self.catalog[name], amounts.get(name, 0)) for name in self.columns]
            vector = self._vectors[key] = (seats, *units)
        return vector

    def exclusive(self, placement: Placement, sharing: str) -> set[str]:
        """The vnodes that a request with this placement would have to itself."""
        names: set[str] = set()
        for name in {share.vnode for share in shares(placement)} & self.nodes.keys():
            node = self.nodes[name]
            if (mode := node.modes[sharing]) == "exclhost":
                names.update(other.vnode.name for other in node.host)
            elif mode == "excl":
                names.add(name)
        return names

    def claims(self, placement: Placement, exclusive: Iterable[str]) -> Claims:
        taken, alone, nodes = by_vnode(placement), set(exclusive), self.nodes
        for name in alone:
            taken.setdefault(name, {})
        return [
            (nodes[name], self.vector(amounts, SEATS if name in alone else 1))
            for name, amounts in taken.items()
            if name in nodes
        ]

    def claims_for(self, placement: Placement, sharing: str) -> Claims:
        return self.claims(placement, self.exclusive(placement, sharing))
