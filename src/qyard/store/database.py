"""The little that the store needs of a database, and SQLite as one."""

import os
import sqlite3
from collections.abc import Sequence
from typing import Any, Protocol

Row = tuple[Any, ...]
_SETTINGS = (
    "journal_mode = WAL",
    "synchronous = FULL",
    "journal_size_limit = 67108864",
    # A checkpoint holds up the commit that sets it off, for as long as these pages take to write and sync.
    "wal_autocheckpoint = 500",
    # Some builds of SQLite would otherwise write every page that they free once more, with zeros.
    "secure_delete = FAST",
)


class StoreError(Exception):
    """The store cannot be read or written. If this ends a commit, the commit may or may not have happened."""


class Database(Protocol):
    """Statements are SQL that SQLite and PostgreSQL share, with `?` for each value. Each call may raise StoreError."""

    def query(self, statement: str, values: Sequence[object] = ()) -> list[Row]: ...

    def commit(self, batches: list[tuple[str, Sequence[Row]]]) -> None:
        """Run each statement for each of its rows, as one durable transaction."""

    def is_empty(self) -> bool: ...

    def close(self) -> None: ...


class Sqlite:
    def __init__(self, path: str) -> None:
        self._path = path
        try:
            if path != ":memory:":
                # Scripts and environments are in it, and SQLite gives its other files the same mode.
                os.close(os.open(path, os.O_RDWR | os.O_CREAT, 0o600))
            self._connection = sqlite3.connect(path, isolation_level=None, timeout=5)
            for setting in _SETTINGS:
                self._connection.execute(f"PRAGMA {setting}")
        except (sqlite3.Error, OSError) as error:
            raise self._failure(error) from error

    def _failure(self, error: Exception) -> StoreError:
        return StoreError(f"{self._path}: {error}")

    def query(self, statement: str, values: Sequence[object] = ()) -> list[Row]:
        try:
            return self._connection.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise self._failure(error) from error

    def commit(self, batches: list[tuple[str, Sequence[Row]]]) -> None:
        connection = self._connection
        try:
            with connection:
                connection.execute("BEGIN")
                for statement, rows in batches:
                    if len(rows) == 1:
                        connection.execute(statement, rows[0])
                    else:
                        connection.executemany(statement, rows)
        except sqlite3.Error as error:
            raise self._failure(error) from error

    def is_empty(self) -> bool:
        return not self.query("SELECT 1 FROM sqlite_master LIMIT 1")

    def tables(self) -> list[str]:
        return [name for (name,) in self.query("SELECT name FROM sqlite_master WHERE type = 'table'")]

    def check(self, table: str = "") -> None:
        """Read every page, or one table's. A query can pass over a damaged one, and give fewer rows without a word."""
        if (verdict := self.query(f"PRAGMA quick_check({table or 1})")[0][0]) != "ok":
            raise StoreError(f"{self._path} is damaged: {verdict.splitlines()[-1]}")

    def close(self) -> None:
        self._connection.close()
