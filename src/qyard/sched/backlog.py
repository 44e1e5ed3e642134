"""The waiting jobs, in order. Those that the policy cannot tell apart form a kind, and are weighed as one."""

from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from heapq import heapify, heappop, heappush
from operator import attrgetter

from msgspec import Struct

from qyard.model.ask import Ask
from qyard.model.job import Job
from qyard.sched.demand import Demand
from qyard.sched.placing.timeline import Vector
from qyard.sched.policy.budgets import Budget, Charges
from qyard.sched.policy.opening import Opening
from qyard.sched.policy.order import Key
from qyard.sched.policy.site import QueueView
from qyard.sched.refusal import Refusal

by_key = attrgetter("key")
_SPARE_ROWS = 100


@dataclass(slots=True, eq=False)
class Line:
    """The jobs of one queue that are under the same limits and, with fairshare, have the same entity."""

    name: tuple[object, ...]
    queue: QueueView
    opening: Opening
    budgets: list[Budget]
    entity: str
    suspended: bool
    all_kinds: dict[object, "Kind"] = field(default_factory=dict)
    # Those that have a job to offer, in the order of their first jobs.
    kinds: list["Kind"] = field(default_factory=list)
    # Their numbers, in the same order.
    numbers: "array[int]" = field(default_factory=lambda: array("q"))
    # How its personal limits stood when eligible time was last looked at.
    standing: list[Vector] | None = None

    def list_numbers(self) -> None:
        self.numbers = array("q", [kind.number for kind in self.kinds])


@dataclass(slots=True, eq=False)
class Kind:
    name: object
    line: Line
    ask: Ask
    demand: Demand
    # What each job draws from the hard limits and the pools.
    charges: Charges
    # A resource of the server or the queue that does not suit it.
    mismatch: Refusal | None
    may_be_top: bool
    # The keys of its jobs. One whose job has gone is dropped when it comes first.
    heap: list[Key] = field(default_factory=list)
    # Its first job's key, while it is in the line's `kinds`.
    key: Key = ()
    size: int = 0
    number: int = 0
    # The limit that it was last found to be over.
    over: tuple[Budget, Vector] | None = None
    # Whether a limit on its owners keeps it from gaining eligible time.
    held_back: bool = False
    comment: tuple[object, str] = None, ""


class Entry(Struct, gc=False, eq=False):
    job: Job
    kind: Kind
    key: Key
    # What it was filed by, apart from its kind.
    basis: tuple[object, ...]
    # It is out of its kind's heap for now, so that the next job can be seen.
    aside: bool = False


class Backlog:
    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}
        self.lines: dict[tuple[object, ...], Line] = {}
        self.aside: list[Entry] = []
        self.kinds = self.numbered = 0
        # For each family, a table and its width. A row is a kind's number and its demand's size, and outlasts the kind.
        self.sizes: dict[object, tuple[int, array[float]]] = {}

    def first(self, kind: Kind) -> Entry:
        return self.entries[kind.key[-1]]

    def add(self, entry: Entry) -> None:
        kind = entry.kind
        if not kind.size:
            kind.line.all_kinds[kind.name] = kind
            self.lines[kind.line.name] = kind.line
            self.kinds += 1
            self._number(kind)
        self.entries[entry.job.id] = entry
        kind.size += 1
        self._push(entry)

    def remove(self, entry: Entry) -> None:
        kind, line = entry.kind, entry.kind.line
        del self.entries[entry.job.id]
        kind.size -= 1
        if len(kind.heap) > 2 * kind.size + 64:
            kind.heap = sorted(filter(self._is_offered, kind.heap))
        if kind.key is entry.key:
            self._follow_first(kind)
        if not kind.size:
            self.kinds -= 1
            del line.all_kinds[kind.name]
            if not line.all_kinds:
                del self.lines[line.name]

    def set_aside(self, entry: Entry) -> None:
        """It must be the first of its kind."""
        entry.aside = True
        self.aside.append(entry)
        self._follow_first(entry.kind)

    def take_back(self) -> None:
        for entry in self.aside:
            if self.entries.get(entry.job.id) is entry:
                entry.aside = False
                self._push(entry)
        self.aside.clear()

    def reorder(self, key_of: Callable[[Job], Key]) -> Iterator[None]:
        """Work out every key again. The backlog cannot be walked until this has run to its end."""
        self.take_back()
        heaps: dict[Kind, list[Key]] = {}
        for count, entry in enumerate(self.entries.values()):
            entry.key = key_of(entry.job)
            heaps.setdefault(entry.kind, []).append(entry.key)
            if count % 256 == 255:
                yield
        for line in self.lines.values():
            for kind in line.kinds:
                kind.heap = heaps[kind]
                heapify(kind.heap)
                kind.key = kind.heap[0]
            line.kinds.sort(key=by_key)
            line.list_numbers()
            yield

    def tidy(self) -> Iterator[None]:
        """Drop the rows of kinds that have gone, once they are most. It too must run to its end before a walk."""
        if self.numbered > 2 * self.kinds + _SPARE_ROWS:
            yield from self.renumber()

    def renumber(self) -> Iterator[None]:
        self.numbered, self.sizes = 0, {}
        for line in self.lines.values():
            for kind in line.all_kinds.values():
                self._number(kind)
                if not self.numbered % 1024:
                    yield
            line.list_numbers()

    def _number(self, kind: Kind) -> None:
        family, row = kind.demand.family, (self.numbered, *kind.demand.size)
        if family not in self.sizes:
            self.sizes[family] = len(row), array("d")
        self.sizes[family][1].extend(row)
        kind.number = self.numbered
        self.numbered += 1

    def _is_offered(self, key: Key) -> bool:
        entry = self.entries.get(key[-1])
        return entry is not None and entry.key is key and not entry.aside

    def _push(self, entry: Entry) -> None:
        kind = entry.kind
        heappush(kind.heap, entry.key)
        if not kind.key or entry.key < kind.key:
            self._follow_first(kind)

    def _follow_first(self, kind: Kind) -> None:
        heap, kinds, numbers = kind.heap, kind.line.kinds, kind.line.numbers
        while heap and not self._is_offered(heap[0]):
            heappop(heap)
        if kind.key:
            at = bisect_left(kinds, kind.key, key=by_key)
            del kinds[at], numbers[at]
        kind.key = heap[0] if heap else ()
        if heap:
            at = bisect_left(kinds, kind.key, key=by_key)
            kinds.insert(at, kind)
            numbers.insert(at, kind.number)
