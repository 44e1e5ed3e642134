"""What the MoM knows of one run. All of it can be had again from the keeper."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from qyard.keeper.plan import STATUSES, Outcome, Plan
from qyard.model.codec import encode
from qyard.model.messages import Ended, Exiting, Started
from qyard.mom.runs.custody import Custody


def key_of(job: str, number: int) -> bytes:
    return b"%s/%d" % (job.encode(), number)


def report_of(job: str, number: int, outcome: Outcome, node_fault: bool = False) -> Ended:
    fate = outcome["fate"]
    return Ended(
        job,
        number,
        STATUSES.get(fate, outcome["status"]),
        outcome["used"],
        outcome["session"],
        outcome["jobdir"],
        outcome["note"],
        stagein_failed=fate == "stagein",
        stageout_ok=outcome["delivered"],
        node_fault=node_fault,
    )


class Run:
    def __init__(self, key: bytes, plan: Plan, custody: Custody) -> None:
        self.key = key
        self.job, self.number = plan["job"], int(key.rpartition(b"/")[2])
        self.plan = plan
        self.memo: dict[str, Any] = {}
        # The latest of what the server is told.
        self.report: Started | Exiting | Ended | None = None
        # The keeper's last word, which the server gets once the allocation is released too.
        self.outcome: Outcome | None = None
        self.held_session = 0
        self.vacated = False
        # Where its shepherd waits for hooks.
        self.gate: dict[str, Any] | None = None
        self.discarded = False
        # The latest step that takes a while. Each waits for the one before.
        self.step: asyncio.Task[None] | None = None
        self._custody = custody

    @property
    def paused(self) -> bool:
        return bool(self.memo.get("paused"))

    @property
    def seats(self) -> tuple[list[int] | None, list[str], bool]:
        return self.memo.get("cpus", self.plan["cpus"]), self.plan["gpus"], self.paused

    def used(self, measured: dict[str, str]) -> dict[str, str]:
        """What hooks have set counts for more."""
        if not (edits := self.memo.get("used")):
            return measured
        return {name: text for name, text in (measured | edits).items() if text}

    def then(self, step: Callable[[], Awaitable[None]]) -> None:
        async def in_turn(before: asyncio.Task[None] | None) -> None:
            if before:
                await before
            await step()

        self.step = asyncio.create_task(in_turn(self.step))

    def order(self, verb: bytes, body: object = None) -> None:
        self._custody.send(verb, self.key, encode(body))

    def remember(self, **notes: object) -> None:
        self.memo |= notes
        self.order(b"memo", self.memo)
        self._custody.flush()
