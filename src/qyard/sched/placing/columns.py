"""The nodes' timelines as numpy columns. They give an upper bound of the room in a window, for many nodes at once."""

from collections.abc import Iterator
from functools import cached_property
from typing import cast

import numpy as np
from numpy.typing import NDArray

from qyard.sched.placing.cluster import SEATS, Cluster, Node
from qyard.sched.placing.timeline import FOREVER, Hold, Victims, Window

Floats = NDArray[np.float64]
Rows = NDArray[np.intp]
# How many nodes are taken in between two pauses.
BATCH = 2000


def _matrix(vectors: list[tuple[int, ...]] | list[list[float]], height: int) -> Floats:
    """One row for each resource."""
    return np.array(vectors, np.float64).reshape(len(vectors), height).T.copy()


class _Releases:
    """What each running job gives back on each node, and when."""

    def __init__(self, nodes: list[Node], height: int) -> None:
        self._nodes, self._height = nodes, height
        self._reset()

    def _reset(self) -> None:
        self.outdated = set(self._nodes)
        self._places: dict[Node, slice] = {}
        self._holds: list[Hold] = []
        self._live = 0
        self._rows: Rows = np.empty(0, np.intp)
        self._ends: Floats = np.empty(0)
        self._amounts: Floats = np.empty((self._height, 0))
        self._turns: tuple[Victims | None, Floats] = None, np.empty(0)

    def update(self, most: int) -> None:
        """Take in up to so many of the nodes that have changed."""
        if len(self._holds) > 2 * self._live + 1000:
            self._reset()
        rows, entries, size = list[int](), [], len(self._holds)
        for _ in range(min(most, len(self.outdated))):
            node = self.outdated.pop()
            if old := self._places.pop(node, None):
                self._ends[old] = np.inf
                self._live -= old.stop - old.start
            if node.held:
                self._places[node] = slice(size + len(rows), size + len(rows) + len(node.held))
                rows += [node.row] * len(node.held)
                entries += node.held
        self._live += len(rows)
        self._holds += [entry[3] for entry in entries]
        self._rows = np.concatenate([self._rows, np.array(rows, np.intp)])
        self._ends = np.concatenate([self._ends, [entry[0] for entry in entries]])
        self._amounts = np.hstack([self._amounts, _matrix([entry[2] for entry in entries], self._height)])

    def added_to(self, free: Floats, window: Window) -> Floats:
        if self.outdated:
            self.update(len(self._nodes))
        if victims := window.victims:
            known = self._turns[1] if self._turns[0] is victims else np.empty(0)
            turns = np.concatenate([known, [victims.turns.get(hold, FOREVER) for hold in self._holds[len(known) :]]])
            self._turns = victims, turns
            gone = ((turns < window.preempted) & (self._ends < np.inf)).nonzero()[0]
        else:
            gone = (self._ends <= window.start).nonzero()[0]
        rows, free = self._rows[gone], free.copy()
        for column, amounts in zip(free, self._amounts, strict=True):
            np.add.at(column, rows, amounts[gone])
        return free


class Columns:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._nodes = nodes = list(cluster.nodes.values())
        height = len(cluster.names)
        cluster.changes.clear()
        self.capacity = _matrix([node.capacity for node in nodes], height)
        self.free = _matrix([node.free for node in nodes], height)
        self._taken_in = [node.free for node in nodes]
        self._usable = np.array([node.usable for node in nodes], np.bool_)
        self._releases = _Releases(nodes, height)
        self._ahead: tuple[object, Floats] = None, self.free
        self._modes: dict[str, tuple[Floats, NDArray[np.bool_] | None]] = {}
        # For each node, one stretch of time in which a booking is known to leave no more than this.
        self._dip_start, self._dip_end = np.zeros(len(nodes)), np.zeros(len(nodes))
        self._dip = np.zeros_like(self.free)
        self._dipping: set[Node] = set()

    @cached_property
    def fixed(self) -> Floats:
        keys = self._cluster.options.node_sort_key
        return _matrix([self._cluster.fixed_values(node) for node in self._nodes], len(keys))

    @cached_property
    def _host_of(self) -> Rows:
        return np.array([node.host[0].row for node in self._nodes], np.intp)

    def refresh(self) -> bool:
        """Take in the changes to the nodes, and say whether any gained room."""
        if not (changes := cast("dict[Node, bool]", self._cluster.changes)):
            return False
        gained, by_row = False, self.free.T
        for node, gains in changes.items():
            # It is the same object if only bookings have changed.
            if node.free is not self._taken_in[node.row]:
                by_row[node.row] = self._taken_in[node.row] = node.free
                self._releases.outdated.add(node)
                self._ahead = None, self.free
            if gains:
                gained = True
                self._usable[node.row] = node.usable
                if node in self._dipping:
                    self._dipping.remove(node)
                    self._dip_end[node.row] = 0
        changes.clear()
        return gained

    def look_ahead(self) -> Iterator[None]:
        """Do, step by step, most of what the next look at a later time would otherwise have to do all at once."""
        for _ in range(len(self._releases.outdated) // BATCH):
            self._releases.update(BATCH)
            yield

    def with_room(
        self, rows: Rows, window: Window, needs: list[tuple[int, int]], sharing: str, several: bool
    ) -> tuple[Rows, Floats]:
        """The positions among `rows` of the nodes that may have a seat and meet the needs, and their room."""
        free = self._free_in(window)
        seats, whole_host = self._seats(sharing)
        suits = free[0][rows] >= seats[rows]
        for column, need in needs:
            suits &= free[column][rows] >= need
        if not window.repaired:
            suits &= self._usable[rows]
        if several and whole_host is not None:
            busy = np.bincount(self._host_of, free[0] < SEATS)
            suits &= ~whole_host[rows] | (busy[self._host_of[rows]] == 0)
        positions = suits.nonzero()[0]
        rows = rows[positions]
        room = free.take(rows, 1)
        if not (self._dipping and len(rows)) or window.idle or window.victims:
            return positions, room
        dips = (self._dip_start[rows] < window.until) & (self._dip_end[rows] > window.start)
        np.minimum(room, self._dip.take(rows, 1), out=room, where=dips)
        suits = room[0] >= seats[rows]
        for column, need in needs:
            suits &= room[column] >= need
        return positions[suits], room.compress(suits, 1)

    def _free_in(self, window: Window) -> Floats:
        if window.idle:
            return self.capacity
        if window.start <= window.now and not window.victims:
            return self.free
        key = window.start, window.victims, window.preempted
        if self._ahead[0] != key:
            self._ahead = key, self._releases.added_to(self.free, window)
        return self._ahead[1]

    def _seats(self, sharing: str) -> tuple[Floats, NDArray[np.bool_] | None]:
        """The seats that a job needs on each node, and where it needs the whole host, if anywhere."""
        if sharing not in self._modes:
            modes = np.array([node.modes[sharing] for node in self._nodes], np.object_)
            whole_host = modes == "exclhost"
            self._modes[sharing] = np.where(modes == "shared", 1.0, SEATS), whole_host if whole_host.any() else None
        return self._modes[sharing]

    def learn(self, node: Node, window: Window, needs: list[tuple[int, int]], sharing: str) -> None:
        """Remember the first stretch of the window in which the node falls short of the needs."""
        if window.idle or window.victims or window.firm or window.until <= window.start:
            return
        steps, seats = node.steps(window), self._seats(sharing)[0][node.row]
        for number, (start, level) in enumerate(steps):
            if level[0] < seats or any(level[column] < need for column, need in needs):
                end = steps[number + 1][0] if number + 1 < len(steps) else node.steady_until(window, start)
                self._dip_start[node.row], self._dip_end[node.row] = start, end
                self._dip.T[node.row] = level
                self._dipping.add(node)
                return
