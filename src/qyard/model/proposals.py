"""What the scheduler proposes. The rules check each proposal again before they carry it out."""

from msgspec import Struct

from qyard.model.placement import Placement
from qyard.model.reservation import Occurrence


class Start(Struct, frozen=True):
    """Run a job, or an array's next subjob. `walltime` is set for a shrink-to-fit job."""

    job: str
    placement: Placement
    walltime: int | None = None


class Resume(Struct, frozen=True):
    job: str


class Preempt(Struct, frozen=True):
    """Get a running job out of the way of the job `by`. The method is S (suspend), R (requeue) or D (delete)."""

    job: str
    method: str
    by: str


class Accrue(Struct, frozen=True):
    """These queued jobs now gain eligible time, or, being held back by a limit, no longer do."""

    jobs: list[str]
    eligible: bool


class Charge(Struct, frozen=True):
    """New fairshare usage for these entities, and when usage last decayed."""

    usage: dict[str, float]
    decayed: float


class Book(Struct, frozen=True):
    """Give a reservation these occurrences, all of them, with their vnodes.

    It confirms a new reservation, or else its pending change, or else mends a degraded one.
    """

    reservation: str
    occurrences: list[Occurrence]


class Deny(Struct, frozen=True):
    """Refuse a new reservation, or else its pending change."""

    reservation: str
    reason: str


Proposal = Start | Resume | Preempt | Accrue | Charge | Book | Deny
