"""The MoM's connection to the keeper, which it starts if there is none."""

import asyncio
import json
import os
import socket
import subprocess
import sys
from collections.abc import Callable
from typing import Any, cast

from qyard.home import SocketAddress
from qyard.keeper import wire

_MISMATCH = (
    "the keeper speaks version {} of its protocol, and this MoM version {}. Its jobs go on: "
    "start the MoM of the keeper's release, and change releases once they have ended"
)


class Custody(asyncio.Protocol):
    def __init__(self, hear: Callable[[bytes, bytes, Any], None]) -> None:
        self._hear = hear
        self._lines = wire.Lines()
        self._outbox: list[bytes] = []
        self._child: subprocess.Popen[bytes] | None = None
        # Why nothing was taken from this keeper.
        self.mismatch = ""
        self.lost = asyncio.get_running_loop().create_future()

    async def connect(self, folder: str) -> None:
        connection = socket.socket(socket.AF_UNIX)
        try:
            with SocketAddress(os.path.join(folder, wire.SOCKET)) as address:
                connection.connect(address)
        except OSError:
            connection.close()
            connection = self._start_keeper(folder)
        await asyncio.get_running_loop().create_unix_connection(lambda: self, sock=connection)

    def _start_keeper(self, folder: str) -> socket.socket:
        ours, theirs = socket.socketpair()
        with theirs, open(os.path.join(folder, "errors"), "ab") as errors:
            words = [sys.executable, "-P", "-m", "qyard.keeper", folder]
            self._child = subprocess.Popen(
                words, stdin=theirs.fileno(), stdout=errors, stderr=errors, start_new_session=True
            )
        return ours

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        for text in self._lines.feed(data):
            verb, run, body = text.split(b" ", 2)
            facts = json.loads(body.decode())
            if verb == b"hello" and facts["version"] != wire.VERSION:
                self.mismatch = _MISMATCH.format(facts["version"], wire.VERSION)
                self._transport.abort()
                return
            self._hear(verb, run, facts)

    def connection_lost(self, exc: Exception | None) -> None:
        if self._child:
            asyncio.get_running_loop().call_later(1, self._child.poll)
        if not self.lost.done():
            self.lost.set_result(None)

    def send(self, verb: bytes, run: bytes, body: bytes) -> None:
        if not self._outbox:
            asyncio.get_running_loop().call_soon(self.flush)
        self._outbox += verb, b" ", run, b" ", body, b"\n"

    def flush(self) -> None:
        pieces, self._outbox = self._outbox, []
        if pieces and not self._transport.is_closing():
            self._transport.write(b"".join(pieces))

    def close(self) -> None:
        self.flush()
        self._transport.close()
