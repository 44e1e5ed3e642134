"""The SQLite store of a one-machine cluster, which is refused if it is less than it was.

A database whose write-ahead log is lost, or that an older copy has replaced, is sound in itself. So commits are counted
both in it and, afterwards, in a mark beside it. The mark is never synced: it may lag, but it cannot run ahead.
"""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress

from qyard import home as paths
from qyard.home import Home
from qyard.store.database import Row, Sqlite, StoreError
from qyard.store.schema import PUT_META

_LOADED = {"meta", "jobs", "records", "accounting"}
_LEAST_BYTES = 1 << 20
_REMEDY = "`qyard restore` brings back a backup"


class OwnStore(Sqlite):
    def __init__(self, home: Home, *, thorough: bool = False) -> None:
        """Unless it is thorough, it checks only what a start loads, so that a long history does not delay that."""
        path, self._mark_path = home.path(paths.STORE), home.path(paths.FOUNDED)
        self._mark: int | None = None
        marked = _read_mark(self._mark_path)
        if marked is not None and not (os.path.exists(path) and os.path.getsize(path)):
            raise StoreError(f"{path} is missing or empty. {_REMEDY}; deleting {self._mark_path} starts afresh")
        try:
            super().__init__(path)
            for table in [""] if thorough else _LOADED.intersection(self.tables()):
                self.check(table)
            rows = [] if self.is_empty() else self.query("SELECT value FROM meta WHERE name = 'commits'")
        except StoreError as error:
            raise self._with_remedy(error) from error
        self._commits = int(rows[0][0]) if rows else 0
        if marked and self._commits < marked:
            raise StoreError(
                f"{path} lacks its last {marked - self._commits} commits: {path}-wal is lost or damaged, or this is an"
                f" old copy. {_REMEDY}; deleting {self._mark_path} accepts the loss"
            )

    def check_again(self) -> None:
        """For a reload. Closing the store would give up its log's room, which a full disk may not give back."""
        try:
            self.query("PRAGMA shrink_memory")  # So that every page is read from the disk.
            self.check()
        except StoreError as error:
            raise self._with_remedy(error) from error

    def _with_remedy(self, error: StoreError) -> StoreError:
        with suppress(OSError):
            if shutil.disk_usage(os.path.dirname(self._mark_path)).free < _LEAST_BYTES:
                return StoreError(f"{error}. Its disk is full: make room there first")
        return StoreError(f"{error}. If it cannot be mended, {_REMEDY}")

    def commit(self, batches: list[tuple[str, Sequence[Row]]]) -> None:
        self._commits += 1
        super().commit([*batches, (PUT_META, [("commits", str(self._commits))])])
        with suppress(OSError):
            if self._mark is None:
                self._mark = os.open(self._mark_path, os.O_WRONLY | os.O_CREAT, 0o600)
            os.pwrite(self._mark, b"%20d\n" % self._commits, 0)

    def close(self) -> None:
        super().close()
        if self._mark is not None:
            os.close(self._mark)
            self._mark = None


def _read_mark(path: str) -> int | None:
    """After a power cut it may hold nothing, or zeros."""
    try:
        with open(path, "rb") as file:
            text = file.read().strip()
    except FileNotFoundError:
        return None
    return int(text) if text.isdigit() else 0
