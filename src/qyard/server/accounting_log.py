"""Writes each accounting record exactly once.

A record is committed to the store with the file and the position where it belongs, then written there. It leaves the
store once the file is synced. After a crash, what the store still holds is written again in the same place.
"""

import logging
import os
import time

from qyard.model.effects import Account
from qyard.store.database import Database
from qyard.store.store import Batches

_log = logging.getLogger("accounting")


class AccountingLog:
    def __init__(self, folder: str, database: Database) -> None:
        self._folder = folder
        rows = database.query("SELECT id, file, position, lines FROM accounting ORDER BY id")
        self._last_id = rows[-1][0] if rows else 0
        self._unwritten: list[tuple[str, int, bytes]] = [(name, at, bytes(lines)) for _, name, at, lines in rows]
        self.unsynced = bool(rows)
        # For each file in use: its descriptor, and where its next record goes.
        self._open: dict[str, int] = {}
        self._ends = {name: at + len(lines) for name, at, lines in self._unwritten}
        self._second, self._stamp, self._day = 0, "", ""
        self.write()

    def stage(self, records: list[Account], now: float) -> Batches:
        """The statements to commit with the changes that these records tell of."""
        if int(now) != self._second:
            self._second, moment = int(now), time.localtime(now)
            self._stamp, self._day = time.strftime("%m/%d/%Y %H:%M:%S", moment), time.strftime("%Y%m%d", moment)
        day, stamp = self._day, self._stamp
        text = "".join([f"{stamp};{record.type};{record.id};{record.text}\n" for record in records])
        lines = text.encode("utf-8", "backslashreplace")
        if day not in self._ends:
            path = os.path.join(self._folder, day)
            self._ends[day] = os.path.getsize(path) if os.path.exists(path) else 0
        entry = day, self._ends[day], lines
        self._ends[day] += len(lines)
        self._unwritten.append(entry)
        self._last_id += 1
        self.unsynced = True
        return [("INSERT INTO accounting VALUES (?, ?, ?, ?)", [(self._last_id, *entry)])]

    def write(self) -> None:
        """Call this once the staged records are committed. If the disk is full they wait, safe in the store."""
        try:
            while self._unwritten:
                name, position, lines = self._unwritten[0]
                if name not in self._open:
                    self._open_file(name, position)
                    continue
                if os.pwrite(self._open[name], lines, position) < len(lines):
                    raise OSError(f"only part of a record fitted into {name}")
                del self._unwritten[0]
        except OSError as error:
            _log.error("Accounting records are kept until they can be written: %s", error)

    def _open_file(self, name: str, position: int) -> None:
        self._open[name] = descriptor = os.open(os.path.join(self._folder, name), os.O_WRONLY | os.O_CREAT, 0o644)
        # Someone has moved the file away, and what remains to be written must not follow a hole.
        if (missing := position - os.fstat(descriptor).st_size) > 0:
            self._unwritten = [(n, at - missing * (n == name), lines) for n, at, lines in self._unwritten]
            self._ends[name] -= missing

    def sync(self) -> Batches:
        """Returns the statements that drop what is now safe in its file. Nothing may be staged and uncommitted."""
        self.write()
        if self._unwritten or not self.unsynced:
            return []
        folder = os.open(self._folder, os.O_RDONLY)
        try:
            for descriptor in (*self._open.values(), folder):
                os.fsync(descriptor)
        finally:
            os.close(folder)
        self.close()
        self._ends, self.unsynced = {}, False
        return [("DELETE FROM accounting WHERE id <= ?", [(self._last_id,)])]

    def close(self) -> None:
        while self._open:
            os.close(self._open.popitem()[1])
