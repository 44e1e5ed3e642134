"""What handlers share."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from qyard.model.request import Request
from qyard.server.core import Server
from qyard.server.reply import Reply
from qyard.server.turns import Slice

# It returns the values of the `ok` frame, or None if it has sent that itself. It may raise PbsError.
Handler = Callable[[Server, Request, Reply], Awaitable[list[str] | None]]
# A request may wait long for its user's turn, and its hold on the scheduler is paid for this often meanwhile.
_PAY_SECONDS = 0.25


class Slices:
    """Cuts a request with many targets into turns, and keeps the scheduler from acting on half of it."""

    def __init__(self, server: Server, reply: Reply) -> None:
        self._server, self._reply = server, reply
        self._slice = Slice(self._server.state)
        self._holding = True
        self._paid_until = self._slice.began
        self._timer: asyncio.TimerHandle | None = None

    def __enter__(self) -> "Slices":
        self._server.scheduling.holds += 1
        return self

    def __exit__(self, *error: object) -> None:
        self._let_go()

    def _let_go(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._server.scheduling.holds -= self._holding
        self._holding = False
        self._server.begin_turn()

    def _pay(self) -> None:
        since, self._paid_until = self._paid_until, time.monotonic()
        if self._timer:
            self._timer.cancel()
        if self._server.scheduling.may_hold(self._paid_until - since):
            self._timer = asyncio.get_running_loop().call_later(_PAY_SECONDS, self._pay)
        else:
            self._let_go()

    @property
    def spent(self) -> bool:
        return self._slice.spent

    async def pause(self) -> None:
        """It does not wait for the client, which could otherwise hold up the scheduler by not reading."""
        if self._holding:
            self._pay()
        await self._reply.give_way()
        self._slice = Slice(self._server.state)
