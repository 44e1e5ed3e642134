"""Accepts commands' connections. Left to itself the loop takes one in each round, too few while its rounds are long."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress

from qyard.server.courier import StartTask

_MOST_AT_ONCE = 64


async def accept_commands(
    listener: socket.socket, new: Callable[[], asyncio.Protocol], start_task: StartTask
) -> asyncio.AbstractServer:
    loop = asyncio.get_running_loop()
    listener.setblocking(False)

    async def adopt(accepted: socket.socket) -> None:
        with suppress(OSError):
            await loop.connect_accepted_socket(new, accepted)

    def accept_more() -> asyncio.Protocol:
        with suppress(OSError):  # Nobody else waits, or there are no descriptors left, which the loop deals with.
            for _ in range(_MOST_AT_ONCE):
                start_task(adopt(listener.accept()[0]))
        return new()

    return await loop.create_unix_server(accept_more, sock=listener.dup(), backlog=socket.SOMAXCONN)
