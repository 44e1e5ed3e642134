"""Which host a connection comes from, and whether that host's root is believed."""

import asyncio
import socket
import sys
from contextlib import closing
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path
from typing import NamedTuple

from qyard.client.fields import columns
from qyard.gateway.upstream import Upstream
from qyard.home import Home
from qyard.model import errors
from qyard.model.errors import PbsError

_RESERVED_PORTS = 1024


class Peer(NamedTuple):
    address: str
    port: int
    # Where it has connected to.
    own_address: str
    own_port: int

    @property
    def is_local(self) -> bool:
        return self.address == self.own_address or self.address.startswith("127.")


def networks(entry: str) -> list[IPv4Network]:
    """Those of an address, a network or a host's name. Raises ValueError."""
    try:
        return [IPv4Network(entry)]
    except ValueError:
        if "/" in entry or not (found := _addresses(entry)):
            raise ValueError(f"{entry!r} is not a network such as 10.1.0.0/16, an address or a known host") from None
        return [IPv4Network(address) for address in found]


def _addresses(name: str) -> list[str]:
    try:
        return socket.gethostbyname_ex(name)[2]
    except (OSError, UnicodeError):
        return []


def _names(address: str) -> list[str]:
    """Only those that lead back to the address, since its holder may make it give any name."""
    try:
        name, aliases, _ = socket.gethostbyaddr(address)
    except (OSError, UnicodeError):
        return []
    return [one for one in dict.fromkeys([name, name.partition(".")[0], *aliases]) if address in _addresses(one)]


class Hosts:
    def __init__(self, home: Home, trusted: list[IPv4Network]) -> None:
        self._home = home
        self._trusted = trusted

    async def name_of(self, peer: Peer) -> str:
        """Empty for this machine. No other gets the server's name, on which its root would be the server's."""
        if peer.is_local:
            return ""
        names = await asyncio.to_thread(_names, peer.address)
        own = self._home.server_name.lower(), self._home.host_name.lower()
        return next((name for name in names if name.lower() not in own), peer.address)

    async def require_root(self, peer: Peer) -> None:
        """Raises PbsError unless the connection was made by a root who is believed."""
        if peer.port >= _RESERVED_PORTS or (peer.is_local and not _made_by_local_root(peer)):
            raise PbsError(errors.BADCRED, "resvport takes a connection that root has made from a port below 1024")
        if not (
            peer.is_local or any(IPv4Address(peer.address) in one for one in self._trusted) or await self._is_node(peer)
        ):
            hint = f"resvport is not accepted from {peer.address}: use MUNGE, or add it to `qyard gateway --trust`"
            raise PbsError(errors.BADCRED, hint)

    async def _is_node(self, peer: Peer) -> bool:
        if not (names := await asyncio.to_thread(_names, peer.address)):
            return False
        with closing(Upstream(self._home)) as upstream:
            return bool([page async for page in upstream.status("host", names, columns([]), lambda unknown: None)])


def _made_by_local_root(peer: Peer) -> bool:
    """Containers often let anyone use low ports. Then the kernel is asked who made the socket."""
    if peer.port < int(Path("/proc/sys/net/ipv4/ip_unprivileged_port_start").read_text()):
        return True
    ends = [_as_the_kernel_lists(peer.address, peer.port), _as_the_kernel_lists(peer.own_address, peer.own_port)]
    with open("/proc/net/tcp") as table:
        # A socket that has been closed is listed as root's, with the inode 0.
        return any(row[1:3] == ends and row[7] == "0" and row[9] != "0" for row in map(str.split, table))


def _as_the_kernel_lists(address: str, port: int) -> str:
    return f"{int.from_bytes(socket.inet_aton(address), sys.byteorder):08X}:{port:04X}"
