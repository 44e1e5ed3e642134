"""The outcomes of one workload's replays, as JSON's data and as a table."""

from collections.abc import Callable
from dataclasses import dataclass

from qyard.model.text import printable
from qyard.simulate.figures import Figures
from qyard.simulate.replay import Outcome, recorded
from qyard.simulate.workload import BadInput, Workload


def time_text(seconds: float) -> str:
    for unit, length in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= length:
            return f"{seconds / length:.1f}".removesuffix(".0") + f" {unit}"
    return f"{seconds:.0f} s"


_COLUMNS: dict[str, tuple[str, Callable[[float], str]]] = {
    "jobs": ("Jobs", "{:,}".format),
    "mean_bounded_slowdown": ("Slowdown", "{:,.1f}".format),
    "mean_wait_s": ("Mean wait", time_text),
    "median_wait_s": ("Median", time_text),
    "p95_wait_s": ("95%", time_text),
    "max_wait_s": ("Longest", time_text),
    "utilisation": ("Utilisation", "{:.1%}".format),
}


@dataclass(slots=True)
class Report:
    workload: Workload
    replays: list[Figures]
    recorded: Figures | None

    @classmethod
    def of(cls, workload: Workload, outcomes: list[Outcome], real_cpus: int) -> "Report":
        """`real_cpus` is the size of the machine that the trace is from, or 0 if it does not say."""
        for outcome in outcomes:
            if not outcome.results:
                raise BadInput("; ".join([f"no job finished under {outcome.name}", *outcome.notes[-3:]]))
        past = recorded(workload, real_cpus or outcomes[0].cpus)
        return cls(workload, [Figures.of(outcome) for outcome in outcomes], Figures.of(past) if past else None)

    @property
    def title(self) -> str:
        workload, cpus = self.workload, self.replays[0].outcome.cpus
        span = time_text(workload.jobs[-1].submitted - workload.jobs[0].submitted)
        return f"{printable(workload.name)}: {len(workload.jobs):,} jobs submitted over {span}, on {cpus:,} CPUs"

    @property
    def notes(self) -> list[str]:
        """What every policy has to say is said once."""
        outcomes = [figures.outcome for figures in self.replays]
        common = [note for note in outcomes[0].notes if all(note in outcome.notes for outcome in outcomes)]
        own = [f"{outcome.name}: {note}" for outcome in outcomes for note in outcome.notes if note not in common]
        return [printable(note) for note in (*self.workload.skipped.notes(), *self.workload.notes, *common, *own)]

    def data(self) -> dict[str, object]:
        """The first policy's figures are at the top level too."""
        policies = [{"policy": one.outcome.name, **one.summary()} for one in self.replays]
        return {
            "trace": self.workload.name,
            "skipped": len(self.workload.skipped),
            **policies[0],
            "policies": policies,
            "recorded": self.recorded and self.recorded.summary(),
            "notes": self.notes,
        }

    def rows(self) -> list[list[str]]:
        """The headings, each policy, and what the trace recorded."""
        rows = [["Policy", *[heading for heading, _ in _COLUMNS.values()]]]
        for figures in filter(None, (*self.replays, self.recorded)):
            summary = figures.summary()
            rows.append([printable(figures.outcome.name), *[text(summary[key]) for key, (_, text) in _COLUMNS.items()]])
        return rows

    def table(self) -> str:
        rows = self.rows()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]
        return "\n".join([self.title, *lines, ""])
