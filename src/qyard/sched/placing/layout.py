"""Which vnodes a chunk may use, by placement set and host, in the order in which they are tried."""

from dataclasses import dataclass, field
from functools import lru_cache

from qyard.model import values
from qyard.sched.placing.cluster import NAMED, Cluster, Node

Matches = tuple[tuple[str, str], ...]


@dataclass(slots=True, eq=False)
class PlacementSet:
    resource: str
    value: str
    nodes: list[Node]
    size: tuple[int, ...]


@dataclass(eq=False)
class Layout:
    """A host is listed once for each set that it has vnodes in. Without grouping all are in set 0."""

    sets: list[PlacementSet]
    hosts: list[list[Node]] = field(default_factory=list)
    # For each set that has any, where its hosts begin and end in that list.
    ranges: dict[int, tuple[int, int]] = field(default_factory=dict)
    size: int = 0
    # The index keeps its form of the layout here.
    columns: object = None
    _by_host: dict[int, dict[str, list[Node]]] = field(default_factory=dict)

    def add(self, number: int, nodes: list[Node]) -> None:
        hosts, first, previous = self.hosts, len(self.hosts), None
        for node in nodes:
            if node.host is previous:
                hosts[-1].append(node)
            else:
                hosts.append([node])
                previous = node.host
        self.ranges[number] = first, len(hosts)
        self.size += len(nodes)

    def by_host(self, number: int) -> dict[str, list[Node]]:
        if (found := self._by_host.get(number)) is None:
            first, end = self.ranges.get(number, (0, 0))
            found = self._by_host[number] = {host[0].vnode.host: host for host in self.hosts[first:end]}
        return found


def matches(kind: str, offered: str, wanted: str) -> bool:
    """Whether a value of a resource that is neither numeric nor used up satisfies a request."""
    if kind == "string_array":
        return set(values.parse_words(wanted)) <= set(values.parse_words(offered))
    return wanted == (offered or "False" if kind == "boolean" else offered)


class Layouts:
    """Makes and remembers the layouts of one cluster."""

    def __init__(self, cluster: Cluster, only_explicit: bool) -> None:
        self._cluster = cluster
        self._only_explicit = only_explicit
        self._by_value: dict[str, dict[str, list[Node]]] = {}
        self._sets: dict[tuple[Matches, tuple[str, ...]], tuple[list[PlacementSet], dict[Node, list[int]]]] = {}
        # How many there have been. Each takes a walk over the vnodes.
        self.made = 0
        self.matching = lru_cache(maxsize=1024)(self._matching)
        self.of = lru_cache(maxsize=1024)(self._layout)

    def forget(self) -> None:
        """The caches lead back to it. It cannot be used after this."""
        del self.matching, self.of

    def by_value(self, name: str) -> dict[str, list[Node]]:
        """The nodes by their text for a resource, which is empty where it is unset."""
        if (found := self._by_value.get(name)) is None:
            found = self._by_value[name] = {}
            for node in self._cluster.nodes.values():
                found.setdefault(node.traits.get(name, ""), []).append(node)
        return found

    def _matching(self, wanted: Matches) -> list[Node]:
        if not wanted:
            return list(self._cluster.nodes.values())
        accepted = [(name, self._accepted(name, text)) for name, text in wanted]
        accepted.sort(key=lambda pair: sum(len(self.by_value(pair[0])[text]) for text in pair[1]))
        (name, texts), *others = accepted
        nodes = [node for text in texts for node in self.by_value(name)[text]]
        for name, texts in others:
            if len(texts) < len(self.by_value(name)):
                nodes = [node for node in nodes if node.traits.get(name, "") in texts]
        return sorted(nodes, key=lambda node: node.row)

    def _accepted(self, name: str, wanted: str) -> set[str]:
        offered, resource = self.by_value(name), self._cluster.catalog.get(name)
        if name == NAMED:
            return offered.keys() & wanted.split(",")
        if resource is None or resource.type == "string":
            spellings = {wanted, wanted.lower()} if name == "host" else {wanted}
            texts = {text for text in spellings if text in offered}
        elif resource.numeric:
            least = resource.amount(wanted)
            texts = {text for text in offered if (resource.amount(text) if text else 0) >= least}
        else:
            texts = {text for text in offered if matches(resource.type, text, wanted)}
        return texts | {""} if "" in offered and name in self._cluster.options.resource_unset_infinite else texts

    def _rounded(self, name: str, wanted: str) -> str:
        """A least number goes up to the next that a vnode offers, so that all the numbers below it share one layout."""
        resource = self._cluster.catalog.get(name)
        if not (resource and resource.numeric and resource.amount(wanted) > 0):
            return wanted
        return min(self._accepted(name, wanted) - {""}, key=lambda text: (resource.amount(text), text), default=wanted)

    def _layout(self, pool: Matches, wanted: Matches, keys: tuple[str, ...]) -> Layout:
        if (rounded := tuple([(name, self._rounded(name, text)) for name, text in wanted])) != wanted:
            return self.of(pool, rounded, keys)
        self.made += 1
        nodes = self.matching(pool + wanted)
        if not keys:
            layout = Layout([])
            layout.add(0, nodes)
            return layout
        sets, numbers = self._sets.get((pool, keys)) or self._sets.setdefault((pool, keys), self._group(pool, keys))
        members: dict[int, list[Node]] = {}
        for node in nodes:
            for number in numbers.get(node, ()):
                members.setdefault(number, []).append(node)
        layout = Layout(sets)
        for number in sorted(members):
            layout.add(number, members[number])
        return layout

    def _group(self, pool: Matches, keys: tuple[str, ...]) -> tuple[list[PlacementSet], dict[Node, list[int]]]:
        """The placement sets from the smallest to the largest, and the numbers of those that each node is in."""
        members: dict[tuple[str, str], list[Node]] = {}
        for key in keys:
            several = key in self._cluster.catalog and self._cluster.catalog[key].type == "string_array"
            for node in self.matching(pool):
                text = node.traits.get(key, "")
                if text or not self._only_explicit:
                    for value in values.parse_words(text) if several and text else [text]:
                        members.setdefault((key, value), []).append(node)
        sets = [PlacementSet(*label, nodes, self._size(nodes)) for label, nodes in members.items()]
        sets.sort(key=lambda found: found.size)
        numbers: dict[Node, list[int]] = {}
        for number, found in enumerate(sets):
            for node in found.nodes:
                numbers.setdefault(node, []).append(number)
        return sets, numbers

    def _size(self, nodes: list[Node]) -> tuple[int, ...]:
        columns = [column for name in ("ncpus", "mem") if (column := self._cluster.columns.get(name))]
        return tuple([sum([node.capacity[column] for node in nodes]) for column in columns])
