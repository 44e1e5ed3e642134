"""The jobs of a trace, whatever its format, and the machine that they ran on."""

from dataclasses import dataclass, field

from msgspec import Struct

from qyard.model.messages import Inventory

Resources = tuple[tuple[str, str], ...]


class BadInput(Exception):
    """Its text names the file, and the line if one is at fault."""


class TraceJob(Struct, gc=False):
    where: str
    submitted: int
    seconds: int
    cpus: int
    user: str
    group: str
    # Its Resource_List. A trace that knows only a number of processors has no select in it.
    resources: Resources
    # How long it really waited, if the trace tells.
    waited: int | None = None
    queue: str = ""
    # The queue that it was submitted to, from which it may have been routed.
    first_queue: str = ""
    attributes: Resources = ()
    # The part of its CPUs' time that it used.
    efficiency: float = 1.0


class Omissions:
    """What was left out, by cause: how often, and where first."""

    def __init__(self) -> None:
        self._causes: dict[str, tuple[int, str]] = {}

    def add(self, cause: str, where: str) -> None:
        count, first = self._causes.get(cause, (0, where))
        self._causes[cause] = count + 1, first

    def __len__(self) -> int:
        return sum(count for count, _ in self._causes.values())

    def notes(self) -> list[str]:
        return [
            f"{where}: {cause}" + (f" (and {count - 1:,} more)" if count > 1 else "")
            for cause, (count, where) in self._causes.items()
        ]


@dataclass(slots=True)
class Workload:
    name: str
    jobs: list[TraceJob] = field(default_factory=list)
    # The machine: either a pool of so many CPUs, or each host's vnodes.
    cpus: int = 0
    hosts: dict[str, Inventory] = field(default_factory=dict)
    skipped: Omissions = field(default_factory=Omissions)
    notes: list[str] = field(default_factory=list)
