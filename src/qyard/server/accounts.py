"""The machine's users and groups, remembered briefly since a directory service may be slow."""

import grp
import os
import pwd
import time
from functools import lru_cache

from qyard.daemon.sockets import account_name

_FRESH_SECONDS = 5


def user_name(uid: int) -> str:
    return _user_name(uid, _period())


class Accounts:
    def group_of(self, user: str) -> str | None:
        return _primary_group(user, _period())

    def groups_of(self, user: str) -> list[str]:
        if (gid := _gid(user)) is None:
            return []
        return [_group_name(one) for one in os.getgrouplist(user, gid)]


def _period() -> int:
    return int(time.monotonic() // _FRESH_SECONDS)


@lru_cache(maxsize=4096)
def _user_name(uid: int, period: int) -> str:
    return account_name(uid)


@lru_cache(maxsize=4096)
def _primary_group(user: str, period: int) -> str | None:
    return None if (gid := _gid(user)) is None else _group_name(gid)


def _gid(user: str) -> int | None:
    try:
        return pwd.getpwnam(user).pw_gid
    except KeyError:
        return os.getgid() if user == str(os.getuid()) else None


def _group_name(gid: int) -> str:
    try:
        return grp.getgrgid(gid).gr_name
    except KeyError:
        return str(gid)
