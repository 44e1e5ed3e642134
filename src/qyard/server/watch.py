"""Lets requests wait for something to happen."""

import asyncio
from collections.abc import Iterable
from typing import Generic, TypeVar

T = TypeVar("T")


class Watch(Generic[T]):
    def __init__(self) -> None:
        self._waiting: dict[str, dict[asyncio.Future[T], int]] = {}

    @property
    def awaited(self) -> Iterable[str]:
        return self._waiting.keys()

    async def next(self, *keys: str, skip: int = 0) -> T:
        """The next news under any of the keys, after passing over `skip` of them."""
        future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        for key in keys:
            self._waiting.setdefault(key, {})[future] = skip
        try:
            return await future
        finally:
            for key in set(keys):
                del self._waiting[key][future]
                if not self._waiting[key]:
                    del self._waiting[key]

    def tell(self, key: str, value: T) -> None:
        waiting = self._waiting.get(key, {})
        for future, skip in waiting.items():
            if skip:
                waiting[future] -= 1
            elif not future.done():
                future.set_result(value)
