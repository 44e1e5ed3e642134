"""What handlers share."""

import time
from collections.abc import Awaitable, Callable

from qyard.model.request import Request
from qyard.server.core import Server
from qyard.server.reply import Reply

# It returns the values of the `ok` frame, or None if it has sent that itself. It may raise PbsError.
Handler = Callable[[Server, Request, Reply], Awaitable[list[str] | None]]

_SLICE_SECONDS = 0.01


class Slices:
    """Cuts a request with many targets into turns, and keeps the scheduler from acting on half of it."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._deadline = time.monotonic() + _SLICE_SECONDS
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
        return time.monotonic() > self._deadline

    async def pause(self) -> None:
        """It does not wait for the client, which could otherwise hold up the scheduler by not reading."""
        await self._server.committed()
        if self._holding and not self._server.scheduling.may_hold(time.monotonic() - self._deadline + _SLICE_SECONDS):
            self._let_go()
        self._server.begin_turn()
        self._deadline = time.monotonic() + _SLICE_SECONDS
