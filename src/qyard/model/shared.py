"""Attribute values that many jobs have in common are kept once."""

from collections.abc import Mapping
from functools import cached_property
from weakref import WeakValueDictionary


class Shared(dict[str, str]):
    """A mapping that is never changed. Equal ones made by `share` are one object, which hashes by identity."""

    __hash__ = object.__hash__  # type: ignore[assignment]

    @cached_property
    def size(self) -> int:
        return sum(map(len, self.values()))


_pool: WeakValueDictionary[tuple[tuple[str, str], ...], Shared] = WeakValueDictionary()


def share(values: Mapping[str, str]) -> Shared:
    key = tuple(values.items())
    if (shared := _pool.get(key)) is None:
        shared = _pool[key] = Shared(values)
    return shared
