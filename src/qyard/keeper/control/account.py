"""A job's owner, and acting with that user's ids."""

import grp
import os
import pwd
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import NamedTuple

from qyard.keeper.plan import Failure

ROOT = os.geteuid() == 0
_OWN_GID, _OWN_GROUPS = os.getegid(), os.getgroups()
# How long a look-up serves a burst of jobs.
_FRESH_SECONDS = 0.25


class Account(NamedTuple):
    name: str
    uid: int
    gid: int
    groups: list[int]
    home: str
    shell: str

    @contextmanager
    def acting(self, wholly: bool = False) -> Iterator[None]:
        """Only the effective ids change, so the user cannot signal this process, unless a program is to be started.

        The saved ids stay root's. A program that is started does not inherit those.
        """
        if not ROOT:
            yield
            return
        try:
            os.setgroups(self.groups)
            os.setresgid(self.gid, self.gid, -1)
            os.setresuid(self.uid if wholly else -1, self.uid, -1)
            yield
        finally:
            os.setresuid(0, 0, -1)
            os.setresgid(_OWN_GID, _OWN_GID, -1)
            os.setgroups(_OWN_GROUPS)

    def variables(self) -> dict[str, str]:
        return {"HOME": self.home, "USER": self.name, "LOGNAME": self.name, "SHELL": self.shell}


def look_up(user: str, group: str) -> Account:
    return _look_up(user, group, time.monotonic() // _FRESH_SECONDS)


@lru_cache(maxsize=1)
def _look_up(user: str, group: str, _period: float) -> Account:
    if not ROOT:
        if group and _gid(group) != _OWN_GID:
            raise Failure("unstarted", f"a personal cluster cannot run a job under group {group}")
        return _own_account(user)
    try:
        entry = pwd.getpwnam(user)
    except KeyError:
        raise Failure("unstarted", f"there is no user {user} on this host") from None
    gid = _gid(group) if group else entry.pw_gid
    groups = os.getgrouplist(user, entry.pw_gid)
    home = _own_account(user).home if entry.pw_uid == 0 else entry.pw_dir
    return Account(user, entry.pw_uid, gid, groups, home, entry.pw_shell or "/bin/sh")


def _gid(group: str) -> int:
    try:
        return grp.getgrnam(group).gr_gid
    except KeyError:
        if group.isdecimal():
            return int(group)
        raise Failure("unstarted", f"there is no group {group} on this host") from None


@cache
def _own_account(user: str) -> Account:
    """The account that started the cluster keeps its HOME. In a container its uid may have no entry, or no home."""
    try:
        entry = pwd.getpwuid(os.geteuid())
        home, shell = entry.pw_dir, entry.pw_shell
    except KeyError:
        home, shell = "/", os.environ.get("SHELL", "")
    given = os.environ.get("HOME", "")
    # sudo can leave HOME as another user's, whose profile must not run as root.
    if os.path.isdir(given) and (not ROOT or os.stat(given).st_uid == 0):
        home = given
    home = home if os.path.isdir(home) else "/"
    return Account(user, os.geteuid(), _OWN_GID, _OWN_GROUPS, home, shell or "/bin/sh")
