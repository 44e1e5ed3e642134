"""Applies a sieve's refusals to all kinds at once, for a backlog in which few jobs are alike."""

from array import array

import numpy as np
from numpy.typing import NDArray

from qyard.sched.backlog import Backlog
from qyard.sched.demand import Sieve

# A smaller family is left to the sieve.
FEW_KINDS = 32


class Screen:
    """It serves one walk. A kind that it does not know to be refused may still be."""

    def __init__(self, backlog: Backlog, sieve: Sieve) -> None:
        self._sizes, self._sieve = backlog.sizes, sieve
        self._applied = 0
        # By the kinds' numbers. The last stands for all that have come since.
        self._refused = np.zeros(backlog.numbered + 1, np.bool_)
        # For each family, the kinds that no refusal has covered: a row of numbers, and one for each measure.
        self._left: dict[object, NDArray[np.float64]] = {}

    def skip(self, numbers: "array[int]", at: int) -> int:
        """The first position from `at` on whose kind may not be refused, or else the end."""
        for need in self._sieve.added[self._applied :]:
            self._apply(need.family, need.size)
        self._applied, stride = len(self._sieve.added), 256
        while at < len(numbers):
            refused = self._refused.take(numbers[at : at + stride], mode="clip")
            if not refused[first := int(refused.argmin())]:
                return at + first
            at, stride = at + len(refused), stride * 4
        return at

    def _apply(self, family: object, size: tuple[int, ...]) -> None:
        if (left := self._left.get(family)) is None:
            width, rows = self._sizes.get(family, (1, ()))
            if len(rows) <= FEW_KINDS * width:
                return
            table = np.array(rows).reshape(-1, width).T
            left = table.compress(table[0] < len(self._refused) - 1, 1)
        covered = (left[1 : 1 + len(size)] >= np.array(size, np.float64)[:, None]).all(0)
        self._refused[left[0][covered].astype(np.intp)] = True
        self._left[family] = left.compress(~covered, 1)
