"""A run's own files and folders, and copying and removing with its owner's ids."""

import os
from collections.abc import Callable

from qyard.keeper.control.account import ROOT, Account
from qyard.keeper.control.command import Command
from qyard.keeper.control.flock import Flock
from qyard.keeper.control.spawn import Program
from qyard.keeper.plan import Place, Plan, cause

_PATH = "/usr/local/bin:/usr/bin:/bin"


def create_for(account: Account, path: str, flags: int, mode: int) -> int:
    """Open a file in one of the MoM's own folders, and give it to the user."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW | flags, mode)
    if ROOT:
        os.fchown(descriptor, account.uid, account.gid)
    return descriptor


def write_all(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]


def unlink(path: str) -> None:
    try:
        os.unlink(path)
    except OSError:
        pass


class Files:
    def __init__(
        self, plan: Plan, account: Account, flock: Flock, slow: Callable[[], None], interrupted: Callable[[], bool]
    ) -> None:
        """`slow` is called before anything that may take a while, which is given up once `interrupted` holds."""
        self.plan = plan
        self.account = account
        self.jobdir = os.path.join(account.home, plan["sandbox"]) if "sandbox" in plan else account.home
        self._flock = flock
        self._slow = slow
        self._interrupted = interrupted

    def remove(self, path: str) -> None:
        with self.account.acting():
            for attempt in (os.rmdir, os.unlink):
                try:
                    return attempt(path)
                except FileNotFoundError:
                    return None
                except OSError:
                    pass
        # Unlike rm, every find can be kept out of a file system that the job has mounted there.
        search = ["find", path, "-xdev"]
        if self._tool([*search, "-delete"]):
            self._tool([*search, "-type", "d", "!", "-perm", "-700", "-exec", "chmod", "u+rwx", "{}", ";"])
            if problem := self._tool([*search, "-delete"]):
                self._flock.report(b"log", problem)
        return None

    def here(self, place: Place) -> str:
        """The path that a place has, or would have, on this host."""
        return os.path.join(self.account.home, place["path"])

    def address(self, place: Place) -> str:
        return f"{place['host']}:{place['path']}" if place["host"] else self.here(place)

    def copy(self, sources: list[str], target: str, remote: bool) -> str:
        """Gives the cause of a failure, or nothing."""
        words = [self.plan["scp"], "-Brp"] if remote else ["cp", "-RHp"]
        return self._tool([*words, "--", *sources, target], self._interrupted)

    def _tool(self, words: list[str], interrupted: Callable[[], bool] = bool) -> str:
        self._slow()
        said = os.memfd_create("said")
        try:
            environment = {"PATH": _PATH} | self.account.variables()
            program = Program(Command(words[0], words), environment, "/", said, said, self.account)
            status = self._flock.complete(program, interrupted)
            text = " ".join(os.fsdecode(os.pread(said, 500, 0)).split())
            return "" if status == 0 else text or f"{words[0]} did not finish"
        except (OSError, ValueError) as error:
            return f"cannot run {words[0]}: {cause(error)}"
        finally:
            os.close(said)
