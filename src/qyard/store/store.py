"""Makes the state durable, loads it again, and is the rules' archive of finished jobs."""

import heapq
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Any

from qyard.model import records
from qyard.model.ask import Ask
from qyard.model.codec import Decoder, encode
from qyard.model.job import OVER, Job
from qyard.model.shared import share
from qyard.model.state import Directory, State, Unsaved
from qyard.rules import recovery
from qyard.rules.jobs.submitting import KEY_SECONDS
from qyard.store.database import Database, Row, StoreError
from qyard.store.schema import FORMAT, INDEX_BITS, INDEX_MASK, MIGRATIONS, PUT_META, key_of
from qyard.store.texts import Texts

Batches = list[tuple[str, Sequence[Row]]]
_PAGE = 500
_NUMBER = attrgetter("number")
_PUT_JOB = "INSERT INTO jobs VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET body = excluded.body"
_PUT_HISTORY = "INSERT INTO history VALUES (?, ?, ?, ?) ON CONFLICT (key) DO UPDATE SET body = excluded.body"
_PUT_RECORD = "INSERT INTO records VALUES (?, ?, ?, ?) ON CONFLICT (kind, name) DO UPDATE SET body = excluded.body"


class Store:
    """Opening one loads its `state`. Raises StoreError if the database is damaged or from a later release."""

    def __init__(self, database: Database, name: str, directory: Directory, now: float) -> None:
        self.database = database
        self.texts = Texts(database)
        self._forgotten: set[int] = set()
        meta = self._migrate(name)
        self.state = state = State(meta["name"], self, directory, now)
        self._jobs = Decoder[Job](Job, self._build)
        # Records are loaded in the order in which they were first stored.
        self._turn = 1 + (database.query("SELECT max(turn) FROM records")[0][0] or 0)
        tops = [database.query(f"SELECT max(key) FROM {table}")[0][0] for table in ("jobs", "history")]
        state.next_number = max(
            int(meta["next_number"]), *((top >> INDEX_BITS) + 1 for top in tops if top is not None), 0
        )
        try:
            recovery.restore(state, self._records(), self._live_jobs(), self._recent_jobs())
        except (ValueError, KeyError) as error:
            raise StoreError(f"the store holds a record that cannot be read: {error!r}") from error

    def _migrate(self, name: str) -> dict[str, str]:
        database = self.database
        meta = {"format": "0", "name": name, "next_number": "0"}
        if not database.is_empty():
            meta = dict(database.query("SELECT name, value FROM meta"))
        if not meta.get("format", "").isdecimal():
            raise StoreError("the store does not name its format, so it is damaged or not qyard's")
        if (found := int(meta["format"])) > FORMAT:
            raise StoreError(f"the store has format {found}, from a later release. This one reads up to {FORMAT}")
        if found < FORMAT:
            meta["format"] = str(FORMAT)
            steps: Batches = [(statement, [()]) for migration in MIGRATIONS[found:] for statement in migration]
            database.commit([*steps, (PUT_META, list(meta.items()))])
        return meta

    def _build(self, kind: type, texts: Any) -> object:
        return self.state.asks.of(texts) if kind is Ask else share(texts)

    def _records(self) -> Iterator[tuple[str, object]]:
        for kind, record_type in records.KINDS.items():
            decode = Decoder[object](record_type, self._build).decode
            for name, body in self.database.query(
                "SELECT name, body FROM records WHERE kind = ? ORDER BY turn", (kind,)
            ):
                yield name, decode(body)

    def _live_jobs(self) -> Iterator[Job]:
        return self._scan("jobs", "", ())

    def _recent_jobs(self) -> Iterator[Job]:
        since = int(self.state.now) - KEY_SECONDS
        # Only the newest, as a client that still awaits its answer submitted just before the server went.
        statement = "SELECT body FROM history WHERE ended IS NOT NULL AND ended >= ? ORDER BY ended DESC LIMIT 5000"
        return (self._jobs.decode(body) for (body,) in self.database.query(statement, (since,)))

    def _scan(self, table: str, condition: str, values: Sequence[object], first: int = 0) -> Iterator[Job]:
        """No cursor stays open, so commits may come between two pages."""
        last, decode = key_of(first) - 1, self._jobs.decode
        statement = f"SELECT key, body FROM {table} WHERE key > ? {condition} ORDER BY key LIMIT {_PAGE}"
        while rows := self.database.query(statement, (last, *values)):
            last = rows[-1][0]
            for _, body in rows:
                yield decode(body)

    def job(self, number: int, index: int | None = None) -> Job | None:
        if number in self._forgotten or number >= self.state.next_number:
            return None
        name, unsaved = self.state.name, self.state.unsaved.jobs
        for job_id in (f"{number}.{name}", f"{number}[].{name}") if index is None else (f"{number}[{index}].{name}",):
            if job := unsaved.get(job_id):
                return job if job.state in OVER else None
        rows = self.database.query("SELECT body FROM history WHERE key = ?", (key_of(number, index),))
        return self._jobs.decode(rows[0][0]) if rows else None

    def jobs(self, owners: list[str] | None = None, first: int = 0) -> Iterator[Job]:
        unsaved = [job for job in self.state.unsaved.jobs.values() if job.state in OVER and job.index is None]
        unsaved = [job for job in unsaved if job.number >= first and (owners is None or job.owner in owners)]
        if owners is None:
            scans = [self._scan("history", "AND owner IS NOT NULL", (), first)]
        else:
            scans = [self._scan("history", "AND owner = ?", (owner,), first) for owner in dict.fromkeys(owners)]
        last = -1
        for job in heapq.merge(sorted(unsaved, key=_NUMBER), *scans, key=_NUMBER):
            if job.number != last and job.number not in self._forgotten:
                last = job.number
                yield job

    def forget(self, number: int) -> None:
        self._forgotten.add(number)

    def keep(self, text: bytes) -> str:
        return self.texts.keep(text)

    def take_added(self) -> int:
        added, self.texts.added = self.texts.added, 0
        return added

    def text(self, digest: str) -> bytes:
        return self.texts.get(digest)

    def check_texts(self) -> None:
        """Read every live job's script and environment, which a start otherwise leaves until they are needed."""
        for digest in self._live_texts() - {""}:
            self.text(digest)

    def _live_texts(self) -> set[str]:
        return {digest for job in self.state.jobs.values() for digest in (job.script, job.environment)}

    def commit(self, also: Batches | None = None) -> None:
        """Make everything that has changed durable, in one transaction with these statements."""
        state = self.state
        unsaved = state.unsaved
        if not (unsaved.jobs or unsaved.records or self.texts.unsaved or self._forgotten or also):
            return
        state.unsaved = Unsaved()
        batches = self._job_changes(unsaved) + (also or [])
        if unsaved.records or self._forgotten:
            batches += self._record_changes(unsaved)
            ranges = [(key_of(number), key_of(number) | INDEX_MASK) for number in self._forgotten]
            batches.append(("DELETE FROM history WHERE key BETWEEN ? AND ?", ranges))
            batches.append((PUT_META, [("next_number", str(state.next_number))]))
            self._forgotten = set()
        self.database.commit([batch for batch in batches if batch[1]])

    def _job_changes(self, unsaved: Unsaved) -> Batches:
        live: list[Row] = []
        over: list[Row] = []
        released = set()
        for job in unsaved.jobs.values():
            key = key_of(job.number, job.index)
            if job.state not in OVER:
                live.append((key, encode(job)))
            else:
                over.append((key, *((job.owner, job.ended) if job.index is None else (None, None)), encode(job)))
                released.add(job.environment)
        return [
            (_PUT_JOB, live),
            ("DELETE FROM jobs WHERE key = ?", [row[:1] for row in over]),
            (_PUT_HISTORY, over),
            *self.texts.take_changes(released, int(self.state.now)),
        ]

    def _record_changes(self, unsaved: Unsaved) -> Batches:
        changes = list(enumerate(unsaved.records.items(), self._turn))
        self._turn += len(changes)
        return [
            (_PUT_RECORD, [(*key, turn, encode(record)) for turn, (key, record) in changes if record is not None]),
            (
                "DELETE FROM records WHERE kind = ? AND name = ?",
                [key for _, (key, record) in changes if record is None],
            ),
        ]

    def purge(self) -> bool:
        """Drop a little of the history that has had its time. Returns whether there may be more."""
        server = self.state.server
        kept = server.seconds("job_history_duration") or 0 if server.flag("job_history_enable") else 0
        cutoff = int(self.state.now) - kept
        rows = self.database.query("SELECT key FROM history WHERE ended IS NOT NULL AND ended < ? LIMIT 200", (cutoff,))
        self._forgotten.update(key >> INDEX_BITS for (key,) in rows)
        if rows:
            self.commit()
            return True
        self.commit()
        if not (deletions := self.texts.take_deletions()):
            self._expire_texts(cutoff)
            deletions = self.texts.take_deletions()
        self.commit(deletions)
        return bool(deletions)

    def _expire_texts(self, cutoff: int) -> None:
        # Subjobs that have ended may have an environment that their array no longer has.
        oldest = min((job.ctime for job in self.state.jobs.values() if job.array), default=cutoff)
        self.texts.expire(min(cutoff, oldest), self._live_texts())
