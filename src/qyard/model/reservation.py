"""Advance, standing and maintenance reservations."""

from msgspec import Struct

from qyard.model.ask import Ask
from qyard.model.placement import Placement


class Occurrence(Struct, frozen=True, omit_defaults=True):
    start: int
    end: int
    # Empty until the scheduler has confirmed it.
    placement: Placement = []


class Change(Struct, frozen=True):
    """What pbs_ralter asked of the current occurrence. It stays here, beside the reservation, until it is decided."""

    start: int
    end: int
    ask: Ask
    # Attributes asked for in the same request. They too change only if it is confirmed.
    attrs: dict[str, str] = {}


class Reservation(Struct, omit_defaults=True, kw_only=True):
    id: str
    number: int
    owner: str
    host: str
    group: str
    ask: Ask
    # What later occurrences ask for, if the current one's select has been altered.
    later_ask: Ask | None = None
    # Canonical texts of the attributes that have no field here.
    attrs: dict[str, str]
    # The current or next occurrence first. Those that are over are dropped.
    occurrences: list[Occurrence]
    # The number of the first of those, from 1, and how many there were at submission.
    index: int = 1
    count: int = 1
    confirmed: bool = False
    running: bool = False
    # It has lost a vnode, to a failure or to maintenance, and the scheduler should find it another.
    degraded: bool = False
    change: Change | None = None
    # The job that it was made for. With `asap`, the scheduler chooses the start and keeps only the length.
    job: str = ""
    asap: bool = False
    # Since when it has been running without jobs.
    idle_since: int = 0
    ctime: int
    mtime: int

    @property
    def queue(self) -> str:
        return self.id.partition(".")[0]

    @property
    def current(self) -> Occurrence:
        return self.occurrences[0]

    @property
    def maintenance(self) -> bool:
        return self.id.startswith("M")

    @property
    def standing(self) -> bool:
        return self.id.startswith("S")
