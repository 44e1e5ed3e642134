"""What a replay comes to, in numbers."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from qyard.simulate.replay import Outcome

Column = NDArray[np.float64]
# A job that ran for less counts as having run this long, so that the shortest do not swamp the mean slowdown.
SHORTEST_SECONDS = 10


@dataclass(slots=True)
class Figures:
    """The columns have a value for each job that finished."""

    outcome: Outcome
    submitted: Column
    wait: Column
    seconds: Column
    cpus: Column

    @classmethod
    def of(cls, outcome: Outcome) -> "Figures":
        rows = [(one.submitted, one.wait, one.seconds, one.cpus) for one in outcome.results]
        submitted, wait, seconds, cpus = np.array(rows, dtype=np.float64).reshape(-1, 4).T
        return cls(outcome, submitted, wait, seconds, cpus)

    @property
    def ended(self) -> Column:
        return self.submitted + self.wait + self.seconds

    @property
    def slowdown(self) -> Column:
        return np.maximum(1, (self.wait + self.seconds) / np.maximum(self.seconds, SHORTEST_SECONDS))

    def summary(self) -> dict[str, float]:
        """At least one job must have finished."""
        span = int(self.ended.max() - self.submitted.min())
        return {
            "jobs": len(self.wait),
            "unfinished": self.outcome.unfinished,
            "cpus": self.outcome.cpus,
            "mean_bounded_slowdown": round(float(self.slowdown.mean()), 3),
            "mean_wait_s": round(float(self.wait.mean()), 1),
            "median_wait_s": round(float(np.median(self.wait))),
            "p95_wait_s": round(float(np.percentile(self.wait, 95))),
            "max_wait_s": int(self.wait.max()),
            "utilisation": round(float(self.seconds @ self.cpus) / (self.outcome.cpus * max(1, span)), 4),
            "makespan_s": span,
        }

    def busy_seconds(self, times: Column) -> Column:
        """The CPU seconds used up to each of the times."""
        return _area(self.submitted + self.wait, self.ended, self.cpus, times)

    def waiting_seconds(self, times: Column) -> Column:
        return _area(self.submitted, self.submitted + self.wait, np.ones_like(self.wait), times)


def _area(begins: Column, ends: Column, heights: Column, times: Column) -> Column:
    moments, changes = np.concatenate([begins, ends]), np.concatenate([heights, -heights])
    order = np.argsort(moments)
    moments, levels = moments[order], np.cumsum(changes[order])
    return np.asarray(np.interp(times, moments, np.concatenate([[0], np.cumsum(levels[:-1] * np.diff(moments))])))
