"""stagein and stageout. Copies on the execution side are removed afterwards, but never the only copy of anything."""

import fnmatch
import glob
import os

from qyard.keeper.plan import Failure, Transfer
from qyard.keeper.storage.files import Files


def _matches(folder: str, pattern: str) -> list[str]:
    if os.path.lexists(path := os.path.join(folder, pattern)):
        return [path]
    return sorted(glob.glob(os.path.join(glob.escape(folder), pattern))) or [path]


def _within(path: str, folder: str) -> bool:
    return os.path.join(os.path.realpath(path), "").startswith(os.path.join(os.path.realpath(folder), ""))


def _landing(source: str, target: str) -> str:
    """Where a copy of the source will be."""
    return os.path.join(target, os.path.basename(source.rstrip("/"))) if os.path.isdir(target) else target


def _same(one: str, other: str) -> bool:
    try:
        return os.path.samefile(one, other)
    except OSError:
        return False


def _names(folder: str) -> set[str]:
    try:
        return set(os.listdir(folder))
    except OSError:
        return set()


class Staging:
    def __init__(self, files: Files) -> None:
        self._files = files
        self._copies: list[str] = []

    def stage_in(self) -> None:
        for item in self._files.plan.get("stagein", ()):
            if problem := self._fetch(item):
                raise Failure("stagein", f"stage-in of {self._files.address(item)} failed: {problem}")

    def _fetch(self, item: Transfer) -> str:
        files = self._files
        target = os.path.join(files.jobdir, item["local"])
        with files.account.acting():
            sources = [files.address(item)] if item["host"] else _matches(files.account.home, item["path"])
            sources = [source for source in sources if not _same(source, _landing(source, target))]
            if os.path.isdir(target):
                folder, pattern = target, os.path.basename(item["path"].rstrip("/"))
            else:
                folder, pattern = os.path.dirname(target), glob.escape(os.path.basename(target))
            before = _names(folder)
        problem = files.copy(sources, target, remote=bool(item["host"])) if sources else ""
        with files.account.acting():
            self._copies += [os.path.join(folder, name) for name in fnmatch.filter(_names(folder) - before, pattern)]
        return problem

    def stage_out(self) -> list[str]:
        """Gives the cause of each failure."""
        return [problem for item in self._files.plan.get("stageout", ()) if (problem := self._store(item))]

    def _store(self, item: Transfer) -> str:
        files = self._files
        # Another host may see this one's files, so a remote path is tested as if it were local too.
        target = files.here(item)
        with files.account.acting():
            sources = _matches(files.jobdir, item["local"])
            in_place = {source for source in sources if _same(source, _landing(source, target))}
            needed = (files.jobdir, files.account.home, target)
            spare = [path for path in sources if path not in in_place and not any(_within(at, path) for at in needed)]
        if not item["host"]:
            sources = [source for source in sources if source not in in_place]
        problem = files.copy(sources, files.address(item), remote=bool(item["host"])) if sources else ""
        with files.account.acting():
            # What was staged in may now hold results that are nowhere else.
            precious = sources if problem else [target]
            self._copies = [copy for copy in self._copies if not any(_within(path, copy) for path in precious)]
        if problem:
            return f"stage-out of {item['local']} failed, and the job's files are kept in {files.jobdir} ({problem})"
        self._copies += spare
        return ""

    def remove_copies(self) -> None:
        for path in self._copies:
            self._files.remove(path.rstrip("/"))
