"""Queues."""

from collections import Counter
from dataclasses import dataclass, field

from qyard.model.settings import Settings
from qyard.model.values import Amount


@dataclass(slots=True, eq=False)
class Queue:
    name: str
    settings: Settings
    # The id of the reservation that it belongs to. It outlives the reservation, stopped, until its jobs have gone.
    reservation: str = ""

    # What follows from its live jobs. Subjobs count only in `assigned`.
    jobs: dict[str, None] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)
    assigned: dict[str, Amount] = field(default_factory=dict)

    @property
    def routes(self) -> bool:
        return self.settings.text("queue_type") == "Route"

    @property
    def priority(self) -> int:
        return self.settings.number("Priority") or 0
