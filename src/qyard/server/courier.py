"""Sends a long script to its MoM a piece at a time, ahead of the launch order, while other jobs' orders go past."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from typing import Any

from qyard.link.session import Session
from qyard.model.messages import RERUN, AboutRun, Discard, Ended, Kill, Launch, Order, Piece
from qyard.model.state import State

# Sends the order that is made from a ticket, and tells whether the MoM has taken it.
Ask = Callable[[Callable[[int], Order]], Awaitable[bool]]
StartTask = Callable[[Coroutine[Any, Any, None]], None]
_TERMINATED = 256 + 15


class Courier:
    """For one session."""

    def __init__(
        self, state: State, session: Session, ask: Ask, start_task: StartTask, report: Callable[[Ended], None]
    ) -> None:
        self._state, self.session, self._ask, self._start_task, self._report = state, session, ask, start_task, report
        # For each run whose script is not there yet, the orders that have come since its launch.
        self._held: dict[tuple[str, int], list[Order]] = {}
        self._one_at_a_time = asyncio.Lock()
        # Only one launch of each user waits for that, so users take turns.
        self._of_user: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def send(self, order: Order) -> None:
        if self._held and isinstance(order, AboutRun) and (run := (order.job, order.run)) in self._held:
            if type(order) is not Launch:
                self._held[run].append(order)
            if isinstance(order, Kill | Discard):
                self._call_off(order)
        elif type(order) is Launch and order.pieces:
            later = self._held[order.job, order.run] = []
            self._start_task(self._deliver(order, later))
        else:
            self.session.send(order)

    def _call_off(self, order: Kill | Discard) -> None:
        """The MoM has never heard of the run, so its end is reported from here."""
        self._release(order)
        if isinstance(order, Kill):
            self._report(Ended(order.job, order.run, RERUN if order.rerun else _TERMINATED, {}))

    def _release(self, about: AboutRun) -> None:
        for order in self._held.pop((about.job, about.run)):
            self.session.send(order)

    async def _deliver(self, launch: Launch, later: list[Order]) -> None:
        def wanted() -> bool:
            """The script of a job that has ended may be purged."""
            return self._held.get((launch.job, launch.run)) is later and launch.job in self._state.jobs

        async with self._of_user[launch.user], self._one_at_a_time:
            for number, digest in enumerate(launch.pieces):
                if not (wanted() and await self._ask(partial(Piece, number, self._state.archive.text(digest)))):
                    return  # Its Discard lets go of what is held, unless the session has ended.
            if wanted():
                self.session.send(launch)
                self._release(launch)
