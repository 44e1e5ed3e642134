"""The script, the node file and the TMPDIR of a shepherd's jobs.

Making and removing these can cost a busy file system more than a short job takes, so one user's jobs in a row get
new names for the same three.
"""

import os
import stat

from qyard.keeper.control.account import Account
from qyard.keeper.storage.files import create_for, unlink, write_all


class Slate:
    def __init__(self, path: str, mode: int) -> None:
        self._path = path
        self._mode = mode
        self._descriptor: int | None = None
        self._owner = 0, 0

    def install(self, path: str, data: bytes, account: Account) -> None:
        descriptor = self._open(account)
        os.lseek(descriptor, 0, os.SEEK_SET)
        write_all(descriptor, data)
        os.ftruncate(descriptor, len(data))
        os.fchmod(descriptor, self._mode)
        try:
            os.link(self._path, path)
        except OSError:  # The name is taken, or the two are on different file systems.
            unlink(path)
            with open(create_for(account, path, os.O_EXCL, self._mode), "wb") as file:
                file.write(data)

    def _open(self, account: Account) -> int:
        owner = account.uid, account.gid
        # A job may have given the file a name of its own, to keep it.
        if self._descriptor is None or owner != self._owner or os.fstat(self._descriptor).st_nlink != 1:
            self.discard()
            self._descriptor, self._owner = create_for(account, self._path, os.O_EXCL, self._mode), owner
        return self._descriptor

    def discard(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None
            unlink(self._path)


class Scratch:
    """An empty TMPDIR between two jobs."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._spare: tuple[str, Account] | None = None

    def make(self, path: str, account: Account) -> None:
        if self._spare and (self._spare[1] != account or os.path.dirname(self._spare[0]) != os.path.dirname(path)):
            self.discard()
        spare, self._spare = self._spare, None
        with account.acting():
            if not (spare and _move_empty(spare[0], path, account)):
                os.mkdir(path, 0o700)

    def keep(self, path: str, account: Account) -> bool:
        """Whether it was fit to be kept, and so has gone from its path."""
        spare = f"{os.path.dirname(path)}/.{self._name}"
        with account.acting():
            if kept := _move_empty(path, spare, account):
                self._spare = spare, account
        return kept

    def discard(self) -> None:
        if self._spare:
            (path, account), self._spare = self._spare, None
            try:
                with account.acting():
                    os.rmdir(path)
            except OSError:
                pass


def _move_empty(old: str, new: str, account: Account) -> bool:
    try:
        about = os.lstat(old)
        if (about.st_mode, about.st_uid) != (stat.S_IFDIR | 0o700, account.uid) or os.listdir(old):
            return False
        os.rename(old, new)
    except OSError:
        return False
    return True


class Slates:
    def __init__(self, folder: str, name: str) -> None:
        self.script = Slate(f"{folder}/{name}.script", 0o600)
        self.nodes = Slate(f"{folder}/{name}.nodes", 0o644)
        self.scratch = Scratch(name)

    def discard(self) -> None:
        self.script.discard()
        self.nodes.discard()
        self.scratch.discard()
