"""Vnodes, and the MoMs that serve them."""

from dataclasses import dataclass, field

from qyard.model.resources import Catalog
from qyard.model.settings import Settings
from qyard.model.values import Amount

SHARING_MODES = (
    "default_shared",
    "default_excl",
    "default_exclhost",
    "ignore_excl",
    "force_excl",
    "force_exclhost",
)


@dataclass(slots=True, eq=False)
class Mom:
    name: str
    connected: bool = False
    # Why it takes no job, if it takes none.
    trouble: str = ""
    # When it was last heard from or went out of service, or when the server started.
    silent_since: float = 0.0
    # The jobs whose scripts it runs, and its vnodes.
    jobs: dict[str, None] = field(default_factory=dict)
    vnodes: dict[str, None] = field(default_factory=dict)

    @property
    def down(self) -> bool:
        return not self.connected or bool(self.trouble)


@dataclass(slots=True, eq=False)
class Vnode:
    name: str
    mom: Mom
    # What its MoM says of it. `settings` adds what qmgr set, which wins.
    reported: dict[str, str]
    settings: Settings
    # Its MoM no longer reports it.
    stale: bool = False
    changed: int = 0
    last_used: int = 0

    # What follows from the settings.
    host: str = ""
    capacity: dict[str, Amount] = field(default_factory=dict)

    # What follows from the jobs on it.
    assigned: dict[str, Amount] = field(default_factory=dict)
    # The CPUs of each job that has a share here, suspended ones too, and the jobs that hold it exclusively.
    jobs: dict[str, int] = field(default_factory=dict)
    exclusive: dict[str, None] = field(default_factory=dict)

    def derive(self, catalog: Catalog) -> None:
        available = self.available
        self.host = available.get("host", self.mom.name)
        self.capacity = {
            name: catalog[name].amount(text) for name, text in available.items() if catalog[name].used_on_vnode
        }

    @property
    def available(self) -> dict[str, str]:
        """resources_available, as canonical text. A consumable that is not here counts as 0."""
        return self.settings.group("resources_available")

    @property
    def offline(self) -> bool:
        return self.settings.text("state") == "offline"

    @property
    def usable(self) -> bool:
        return not (self.mom.down or self.stale or self.offline)

    @property
    def queue(self) -> str:
        return self.settings.text("queue")

    def sharing_for(self, asked: str) -> str:
        """How a job whose place says `asked` holds this vnode: shared, excl or exclhost."""
        strength, _, mode = self.settings.text("sharing").partition("_")
        if strength == "ignore":
            return "shared"
        if strength == "force":
            return "exclhost" if asked == "exclhost" else mode
        return asked or mode
