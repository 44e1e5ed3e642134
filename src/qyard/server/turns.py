"""Shares the loop out among users, so that however much one of them asks for, the rest are answered promptly."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine, Generator
from typing import Any

from qyard.model.state import State

# How long a user, the timers, the MoMs or the scheduler may go on in one turn.
SLICE_SECONDS = 0.005
# And how many jobs each may change, since committing a job can take far longer than changing it.
_SLICE_JOBS = 128
# What cannot be sliced may take longer. Past this it is paid for by waiting.
OVERRUN_SECONDS = 0.025
# A user's overruns may take a second on end, and in the long run a tenth of the time.
_MOST_CREDIT, _PART = 1.0, 0.1
# A new connection takes a few rounds of the loop to get to its request, so this many follow a long turn.
LIGHT_ROUNDS = 8


class Slice:
    """It begins when it is made, and lies within one turn."""

    def __init__(self, state: State) -> None:
        self.began = time.monotonic()
        self._changed = state.unsaved.jobs
        self._most = len(self._changed) + _SLICE_JOBS

    @property
    def spent(self) -> bool:
        return time.monotonic() - self.began > SLICE_SECONDS or len(self._changed) >= self._most


class Credit:
    """Seconds to spend, of which `part` of the time that passes comes back, up to `most`."""

    def __init__(self, most: float, part: float) -> None:
        self._most, self._part = most, part
        self._left, self._as_of = most, time.monotonic()

    def spend(self, seconds: float) -> float:
        """Returns how long it takes until the debt is paid, which is not positive if there is none."""
        now = time.monotonic()
        self._left = min(self._left + (now - self._as_of) * self._part, self._most) - seconds
        self._as_of = now
        return -self._left / self._part


class Share:
    """What all of one user's connections have had of the loop."""

    def __init__(self, turn_ended: Callable[[], Awaitable[None]], turn: Callable[[], int]) -> None:
        self._turn_ended, self._turn = turn_ended, turn
        self._used_in, self._used = -1, 0.0
        self._credit = Credit(_MOST_CREDIT, _PART)
        self._rests_until = 0.0
        self._waiting = 0
        self._resting = asyncio.Lock()

    def charge(self, seconds: float) -> None:
        turn = self._turn()
        self._used_in, self._used = turn, self._used * (turn == self._used_in) + seconds
        if seconds > OVERRUN_SECONDS:
            self._rests_until = time.monotonic() + self._credit.spend(seconds)

    async def wait(self) -> None:
        """Return when it is this user's turn. The user's requests get theirs in the order in which they came here."""
        if self._waiting:
            await asyncio.sleep(0)  # One that has just had a slice is the first to wake, and would take the next too.
        self._waiting += 1
        try:
            while True:
                if self._rests_until > time.monotonic() or self._resting.locked():
                    await self._rest()
                elif self._used > SLICE_SECONDS and self._used_in == self._turn():
                    await self._turn_ended()
                else:
                    return
        finally:
            self._waiting -= 1

    async def _rest(self) -> None:
        async with self._resting:
            while (left := self._rests_until - time.monotonic()) > 0:
                await asyncio.sleep(left)


class Metered(Coroutine[Any, Any, None]):
    """A coroutine that tells how much CPU time each of its steps took."""

    def __init__(self, work: Coroutine[Any, Any, None], charge: Callable[[float], None]) -> None:
        self._work, self._charge = work, charge

    def send(self, value: Any) -> Any:
        began = time.thread_time()
        try:
            return self._work.send(value)
        finally:
            self._charge(time.thread_time() - began)

    def throw(self, *error: Any) -> Any:
        try:
            return self._work.throw(*error)
        finally:
            del error  # Its traceback leads back here, and that cycle would keep all that the coroutine held.

    def close(self) -> None:
        self._work.close()

    def __await__(self) -> Generator[Any, Any, None]:
        return self._work.__await__()
