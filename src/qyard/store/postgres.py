"""PostgreSQL as the store's database, and the lock in it that makes one server the leader.

Every write goes through the connection that holds the lock, so a server that has lost it can write nothing more.
"""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache

import psycopg

from qyard.store.database import Database, Row, StoreError
from qyard.store.schema import MIGRATIONS

_LOCK = 0x71796172
_PING_SECONDS = 1.0
# A leader that says nothing for this long loses its connection, and with it the lock.
_LEASE_SECONDS = 5
# A server that hangs, on a dead NFS mount for one, must not have its lease kept for ever.
_HUNG_SECONDS = 30
_SETTINGS = {
    "idle_session_timeout": f"{_LEASE_SECONDS}s",
    "idle_in_transaction_session_timeout": f"{_LEASE_SECONDS}s",
    "statement_timeout": "0",
}
_TCP = {"connect_timeout": 5, "tcp_user_timeout": 1000 * _LEASE_SECONDS, "keepalives_idle": 1, "keepalives_interval": 1}
_HOLDER = (
    "FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE locktype = 'advisory' AND granted"
    f" AND objid = {_LOCK} AND datname = current_database()"
)
# The time-outs miss a leader that stops half way through sending a transaction, or through reading an answer.
_EVICT = (
    f"SELECT pg_terminate_backend(pid) {_HOLDER} AND wait_event IN ('ClientRead', 'ClientWrite')"
    f" AND greatest(query_start, state_change) < clock_timestamp() - interval '{_LEASE_SECONDS} s'"
)
_PUT_TERM = "INSERT INTO meta VALUES ('term', ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value"
_log = logging.getLogger("store")


@cache
def _dialect(statement: str) -> str:
    if statement.startswith(("CREATE", "ALTER")):
        return statement.replace("INTEGER", "BIGINT").replace("BLOB", "BYTEA")
    return statement.replace("%", "%%").replace("?", "%s")


class Postgres:
    def __init__(self, address: str, host: str = "") -> None:
        self._turn = threading.RLock()
        self._closed = threading.Event()
        self._heard = self._attended = 0.0
        with self._using():
            self._connection = psycopg.connect(address, autocommit=True, application_name=f"qyard {host}", **_TCP)  # type: ignore[arg-type]
            self._cursor = self._connection.cursor(binary=True)
        if self.query("SHOW synchronous_commit") == [("off",)]:
            self._set({"synchronous_commit": "on"})

    @contextmanager
    def _using(self) -> Iterator[None]:
        with self._turn:
            began = time.monotonic()
            try:
                yield
            except psycopg.Error as error:
                raise StoreError(f"PostgreSQL: {' '.join(str(error).split())}") from error
            self._heard = began
            self._attend()

    def _attend(self) -> None:
        if threading.current_thread() is threading.main_thread():
            self._attended = time.monotonic()

    def _set(self, settings: dict[str, str]) -> None:
        for setting in settings.items():
            self.query("SELECT set_config(?, ?, false)", setting)

    def query(self, statement: str, values: Sequence[object] = ()) -> list[Row]:
        with self._using():
            return self._cursor.execute(_dialect(statement), values).fetchall()

    def commit(self, batches: list[tuple[str, Sequence[Row]]]) -> None:
        """It takes one round trip. A failure closes the connection, and so gives up the lock."""
        with self._using():
            try:
                with self._connection.pipeline():
                    for statement, rows in [("BEGIN", [()]), *batches, ("COMMIT", [()])]:
                        self._cursor.executemany(_dialect(statement), rows)
            except BaseException:
                self._connection.close()
                raise

    def is_empty(self) -> bool:
        return not self.query("SELECT 1 FROM pg_tables WHERE schemaname = current_schema() LIMIT 1")

    def close(self) -> None:
        self._closed.set()
        with self._turn:
            self._connection.close()

    def stand_for_leader(self) -> None:
        """From here on the connection lives only while this process does, runs and can reach the database."""
        self._set(_SETTINGS)
        threading.Thread(target=self._keep_lease, daemon=True).start()

    def _keep_lease(self) -> None:
        """A thread does this, so that loading a large store does not cost the lock."""
        while not self._closed.wait(_PING_SECONDS):
            if time.monotonic() - self._attended < _HUNG_SECONDS:
                self.is_alive(_PING_SECONDS / 2)

    def is_alive(self, within: float = 2 * _PING_SECONDS) -> bool:
        """Whether the connection was good that many seconds ago. The database is asked only if need be."""
        self._attend()
        try:
            if time.monotonic() - self._heard > within:
                self.query("SELECT 1")
        except StoreError as error:
            if not self._closed.is_set():
                _log.error("%s", error)
                self._closed.set()
        return not (self._closed.is_set() or self._connection.closed)

    def try_to_lead(self) -> bool:
        ((won,),) = self.query(f"SELECT pg_try_advisory_lock({_LOCK})")
        if not won:
            self.query(_EVICT)
        return bool(won)

    def begin_term(self) -> int:
        """A term is at least the time, so that it still rises after the database is restored from a backup."""
        last = self.query("SELECT value FROM meta WHERE name = 'term'")
        ((now,),) = self.query("SELECT extract(epoch FROM clock_timestamp())::bigint")
        term: int = max(now, int(last[0][0]) + 1 if last else 0)
        self.commit([(_PUT_TERM, [(str(term),)])])
        return term

    def heads(self) -> dict[str, bool]:
        """The hosts whose servers are connected, and whether each leads."""
        rows = self.query(
            f"SELECT application_name, pid IN (SELECT pid {_HOLDER}) FROM pg_stat_activity"
            " WHERE datname = current_database() AND application_name LIKE 'qyard _%' ORDER BY 2"
        )
        return {name.removeprefix("qyard "): leads for name, leads in rows}

    def adopt(self, source: Database) -> None:
        """Become a copy of a SQLite store of the present format, in one transaction."""
        tables = [name for (name,) in source.query("SELECT name FROM sqlite_master WHERE type = 'table'")]
        with self._using(), self._connection.transaction(), self._connection.cursor() as cursor:
            for migration in MIGRATIONS:
                for statement in migration:
                    cursor.execute(_dialect(statement))
            for table in tables:
                with cursor.copy(f"COPY {table} FROM STDIN") as copy:
                    for row in _every_row(source, table):
                        copy.write_row(row)


def _every_row(source: Database, table: str) -> Iterator[Row]:
    last = -1
    while rows := source.query(f"SELECT rowid, * FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT 200", (last,)):
        last = rows[-1][0]
        yield from (row[1:] for row in rows)
