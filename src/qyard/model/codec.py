"""Turns records and messages into JSON and back.

A path or a variable may hold bytes that are not UTF-8, which Python keeps as lone surrogates. msgspec refuses those,
so the rare record that has one goes through the standard library, which writes them as escapes.
"""

import json
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import msgspec

T = TypeVar("T")
_encode = msgspec.json.Encoder().encode


def encode(record: object) -> bytes:
    try:
        return _encode(record)
    except UnicodeEncodeError:
        return json.dumps(msgspec.to_builtins(record)).encode()


class Decoder(Generic[T]):
    """Decodes records of one type. `build` makes the classes that msgspec does not know."""

    def __init__(self, kind: Any, build: Callable[[type, Any], Any] | None = None) -> None:
        self._kind = kind
        self._build = build
        self._decode: Callable[[bytes], T] = msgspec.json.Decoder(kind, dec_hook=build).decode

    def decode(self, data: bytes) -> T:
        """Raises ValueError if the data is not such a record."""
        try:
            return self._decode(data)
        except msgspec.DecodeError:
            record: T = msgspec.convert(json.loads(data), self._kind, dec_hook=self._build)
            return record
