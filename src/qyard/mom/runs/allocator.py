"""A step in a job's life for systems where compute nodes must be claimed from another manager."""

from typing import Any, Protocol

from qyard.model.messages import Inventory, Launch


class Claim(Protocol):
    """One run, as an allocator sees it."""

    job: str
    # The server has given up on it, so the job may be running elsewhere by now.
    discarded: bool
    # What is remembered of it across restarts of the MoM.
    memo: dict[str, Any]

    def remember(self, **notes: object) -> None: ...


class Allocator(Protocol):
    """After a restart each step that had not ended is called again, with what it had remembered."""

    async def survey(self) -> None:
        """Find out which nodes there are."""

    def extend(self, inventory: Inventory) -> None:
        """Add those nodes."""

    def request(self, launch: Launch) -> object | None:
        """What to claim, as plain data, or None if the job needs nothing. Raises Failure."""

    async def allocate(self, claim: Claim, request: Any, session: int) -> None:
        """Reserve and confirm, before the prologue. Raises Failure."""

    async def release(self, claim: Claim) -> None:
        """After the epilogue, whether or not `allocate` succeeded. The run ends when this returns."""

    async def switch(self, claim: Claim, paused: bool) -> None:
        """Raises PbsError."""
