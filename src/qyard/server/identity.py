"""Who is at the other end of a connection, and for whom a gateway there may speak."""

import asyncio
import os
import re

from qyard.daemon.sockets import peer_uid
from qyard.link.session import Origin
from qyard.model import errors
from qyard.model.errors import PbsError
from qyard.model.request import Caller
from qyard.model.state import State
from qyard.rules import access
from qyard.server.accounts import user_name

_NAME = re.compile(r"\w[\w.$-]{0,254}")
# Directory services give names such as alice@example.org and DOMAIN\alice.
_DIRECTORY_NAME = re.compile(r"\w[\w.$@\\+-]{0,254}")
# Whose server this is. Unless that is root, this is a personal cluster.
OWNER = os.getuid()


class Identity:
    def __init__(self, state: State, transport: asyncio.BaseTransport, owner_name: str) -> None:
        self._state, self._owner_name = state, owner_name
        self._origin: Origin = transport.get_extra_info("origin") or self._local_origin(peer_uid(transport))
        # Whom a gateway says that it speaks for: user and host.
        self._vouched: tuple[str, str] | None = None

    def _local_origin(self, uid: int) -> Origin:
        return Origin(user_name(uid), self._state.name, uid in (0, OWNER), on_head=True)

    def admit(self) -> str:
        """Returns the user."""
        origin = self._origin
        if not (origin.on_head or _DIRECTORY_NAME.fullmatch(origin.user)):
            raise PbsError(errors.BADUSER, "that is not a user's name")
        if OWNER and not origin.privileged:
            raise PbsError(errors.PERM, f"this is the personal cluster of {self._owner_name}")
        return origin.user

    def vouch(self, options: dict[str, str]) -> str:
        """Returns the user who is spoken for from now on."""
        origin = self._origin
        if not origin.privileged:
            raise PbsError(errors.PERM, "only root, or the owner of a personal cluster, may speak for others")
        user, host = options.get("user", ""), options.get("host") or origin.host
        if host != origin.host and not origin.on_head:
            raise PbsError(errors.PERM, f"only a head may speak for another host, and {origin.host} is none")
        if not (_NAME.fullmatch(user) and _NAME.fullmatch(host)):
            raise PbsError(errors.BADUSER, "that is not a user's or a host's name")
        if OWNER and user != self._owner_name:
            raise PbsError(errors.PERM, f"this is the personal cluster of {self._owner_name}")
        self._vouched = user, host
        return user

    def caller(self) -> Caller:
        state, origin = self._state, self._origin
        if self._vouched is None:
            return access.identify(state, origin.user, origin.host, origin.privileged and origin.on_head)
        is_owner = origin.on_head and self._vouched == (self._owner_name, origin.host)
        return access.identify(state, *self._vouched, is_owner)
