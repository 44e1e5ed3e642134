"""Unix sockets that daemons listen on."""

import asyncio
import os
import pwd
import socket
import struct

from qyard.home import SERVER_SOCKET, Home, SocketAddress

_CREDENTIALS = struct.Struct("iII")


def listen(path: str, mode: int) -> socket.socket:
    """The socket gets its name only once it listens and has its mode."""
    listener, draft = socket.socket(socket.AF_UNIX), f"{path}.new"
    if os.path.lexists(draft):
        os.unlink(draft)
    with SocketAddress(draft) as address:
        listener.bind(address)
    os.chmod(draft, mode)
    listener.listen(socket.SOMAXCONN)
    os.rename(draft, path)
    return listener


def listen_for_commands(home: Home) -> socket.socket:
    return listen(home.path(SERVER_SOCKET), 0o666 if os.getuid() == 0 else 0o600)


def peer_uid(transport: asyncio.BaseTransport) -> int:
    peer = transport.get_extra_info("socket").getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    uid: int = _CREDENTIALS.unpack(peer)[1]
    return uid


def account_name(uid: int) -> str:
    """A uid without an account, as in many containers, goes by its number."""
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)
