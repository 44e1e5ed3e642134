"""What handlers share."""

import time
from collections.abc import Awaitable, Callable

from qyard.model.request import Request
from qyard.server.core import Server
from qyard.server.reply import Reply
from qyard.server.turns import Slice

# It returns the values of the `ok` frame, or None if it has sent that itself. It may raise PbsError.
Handler = Callable[[Server, Request, Reply], Awaitable[list[str] | None]]


class Slices:
    """Cuts a request with many targets into turns, and keeps the scheduler from acting on half of it."""

    def __init__(self, server: Server, reply: Reply) -> None:
        self._server, self._reply = server, reply
        self._slice = Slice(self._server.state)
        self._holding = True

    def __enter__(self) -> "Slices":
        self._server.scheduling.holds += 1
        return self

    def __exit__(self, *error: object) -> None:
        self._let_go()
        self._server.begin_turn()

    def _let_go(self) -> None:
        self._server.scheduling.holds -= self._holding
        self._holding = False

    @property
    def spent(self) -> bool:
        return self._slice.spent

    async def pause(self) -> None:
        """It does not wait for the client, which could otherwise hold up the scheduler by not reading."""
        await self._reply.give_way()
        if self._holding and not self._server.scheduling.may_hold(time.monotonic() - self._slice.began):
            self._let_go()
        self._slice = Slice(self._server.state)
