"""Lets a select of many parts pass over the hosts that its earlier parts have used up."""

from collections.abc import Callable, Iterator

import numpy as np

from qyard.sched.placing.cluster import Node


class Leftovers:
    """For each host that has been tried, the most of each column that one more chunk could get there."""

    def __init__(self, hosts: list[list[Node]], columns: int, measure: Callable[[list[Node]], list[int]]) -> None:
        self._hosts, self._measure = hosts, measure
        self._most = np.full((columns, len(hosts) + 1), np.inf)
        self._tried = 0
        # The host that took the last chunk, and has not been measured since.
        self._last: int | None = None

    def hosts_for(self, needs: list[tuple[int, int]]) -> Iterator[list[Node]]:
        """In order, those that may have room. Every chunk needs a seat, which is column 0."""
        self._remeasure()
        at = 0
        while True:
            if at < self._tried:
                most = self._most[:, at : self._tried + 1]
                fits = most[0] >= 1
                for column, need in needs:
                    fits &= most[column] >= need
                at += int(fits.argmax())
            if at == len(self._hosts):
                return
            self._last, self._tried = at, max(self._tried, at + 1)
            yield self._hosts[at]
            self._remeasure()
            at += 1

    def _remeasure(self) -> None:
        if self._last is not None:
            self._most[:, self._last] = self._measure(self._hosts[self._last])
            self._last = None
