"""Keeps the cycle collector from stopping the server for long, or often."""

import asyncio
import gc
from collections.abc import Iterator
from contextlib import contextmanager

from qyard.model.state import State

# A full collection takes time in proportion to the state, so a larger one waits longer for it.
_LEAST_SECONDS, _SECONDS_PER_OBJECT = 60, 0.05


@contextmanager
def loading() -> Iterator[None]:
    """What is loaded within is left out of collections, until the next load."""
    if gc.get_freeze_count():
        gc.unfreeze()
        gc.collect()
    gc.disable()
    try:
        yield
        gc.freeze()
    finally:
        # Young collections stay short, and allocation alone hardly ever brings on a full one.
        gc.set_threshold(10_000, 2, 2000)
        gc.enable()


async def keep_collecting(state: State) -> None:
    """Some cycles die old, such as the scheduler's picture of a reservation that has ended."""
    waited = 0
    while True:
        await asyncio.sleep(_LEAST_SECONDS)
        waited += _LEAST_SECONDS
        if waited >= _SECONDS_PER_OBJECT * (len(state.jobs) + len(state.vnodes)):
            gc.collect()
            waited = 0
