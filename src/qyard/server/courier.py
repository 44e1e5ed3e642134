"""Sends a long script to its MoM a piece at a time, ahead of the launch order, while other jobs' orders go past."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from typing import Any

from qyard.link.session import Session
from qyard.model.messages import AboutRun, Launch, Order, Piece
from qyard.model.state import State

# Sends the order that is made from a ticket, and tells whether the MoM has taken it.
Ask = Callable[[Callable[[int], Order]], Awaitable[bool]]
StartTask = Callable[[Coroutine[Any, Any, None]], None]


class Courier:
    """For one session."""

    def __init__(self, state: State, session: Session, ask: Ask, start_task: StartTask) -> None:
        self._state, self.session, self._ask, self._start_task = state, session, ask, start_task
        # By job: a launch whose script is not there yet, and the orders that have come since.
        self._held: dict[str, deque[Order]] = {}
        self._one_at_a_time = asyncio.Lock()

    def send(self, order: Order) -> None:
        if self._held and isinstance(order, AboutRun) and order.job in self._held:
            self._held[order.job].append(order)
        elif type(order) is Launch and order.pieces:
            self._held[order.job] = deque([order])
            self._start_task(self._deliver(order.job))
        else:
            self.session.send(order)

    async def _deliver(self, job_id: str) -> None:
        orders = self._held[job_id]
        async with self._one_at_a_time:
            while orders:
                order = orders.popleft()
                if type(order) is not Launch or await self._send_script(order):
                    self.session.send(order)
        del self._held[job_id]

    async def _send_script(self, launch: Launch) -> bool:
        """False if the session has ended, or the job has, whose script may then be purged."""
        for number, digest in enumerate(launch.pieces):
            if launch.job not in self._state.jobs:
                return False
            if not await self._ask(partial(Piece, number, self._state.archive.text(digest))):
                return False
        return True
