"""Scripts and environments, each stored once under its digest. A long script has one for each piece, between spaces."""

from collections.abc import Iterator, Sequence
from hashlib import blake2b

from qyard.store.database import Database, Row, StoreError

PIECE_BYTES = 1 << 19
_CACHE_BYTES, _CACHE_TEXTS = 8 << 20, 2048
# A text's `used` runs this far ahead, so that it is written once in that time and not once for each job.
_LEASE_SECONDS = 3600
_DELETED_AT_ONCE = 32


def _digest(text: bytes) -> str:
    return blake2b(text, digest_size=16).hexdigest()


class Texts:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._cache: dict[str, bytes] = {}
        self._cached_bytes = 0
        self.unsaved: dict[str, bytes] = {}
        # The bytes of new texts that nobody has been charged for yet.
        self.added = 0
        # The `used` of texts that are known to be stored.
        self._leases: dict[str, int] = {}
        self._expired: list[Row] = []

    def keep(self, text: bytes) -> str:
        digest = _digest(text)
        if digest not in self._leases:
            self.unsaved[digest] = text
            self.added += len(text)
        self._remember(digest, text)
        return digest

    def keep_in_pieces(self, text: bytes) -> Iterator[str]:
        """Each gets a new lease, so that none is purged before its job is live."""
        for at in range(0, len(text), PIECE_BYTES):
            piece = bytes(text[at : at + PIECE_BYTES])
            self.unsaved[digest := _digest(piece)] = piece
            self.added += len(piece) * (digest not in self._leases)
            yield digest

    def get(self, digest: str) -> bytes:
        if " " in digest:
            return b"".join(map(self.get, digest.split()))
        text = self._cache.get(digest) or self.unsaved.get(digest)
        if text is None:
            rows = self._database.query("SELECT body FROM texts WHERE digest = ?", (digest,))
            text = bytes(rows[0][0]) if rows else b""
            if _digest(text) != digest:
                raise StoreError(f"the store is damaged: the script or environment {digest} is missing or altered")
            self._remember(digest, text)
        return text

    def _remember(self, digest: str, text: bytes) -> None:
        if digest not in self._cache and len(text) < _CACHE_BYTES:
            if self._cached_bytes > _CACHE_BYTES or len(self._cache) > _CACHE_TEXTS:
                self._cache, self._cached_bytes = {}, 0
            self._cache[digest] = text
            self._cached_bytes += len(text) + 100

    def take_changes(self, released: set[str], now: int) -> list[tuple[str, list[Row]]]:
        """`released` are the texts of jobs that have just ended, which their history still needs."""
        leases, until = self._leases, now + _LEASE_SECONDS
        renewed = [digest for digest in released if digest and leases.get(digest, 0) < now]
        if not (renewed or self.unsaved):
            return []
        if len(leases) > _CACHE_TEXTS:
            leases.clear()
        leases |= dict.fromkeys([*renewed, *self.unsaved], until)
        new, self.unsaved = [(digest, until, text) for digest, text in self.unsaved.items()], {}
        return [
            ("INSERT INTO texts VALUES (?, ?, ?) ON CONFLICT (digest) DO UPDATE SET used = excluded.used", new),
            ("UPDATE texts SET used = ? WHERE digest = ?", [(until, digest) for digest in renewed]),
        ]

    def expire(self, cutoff: int, live: set[str]) -> None:
        """Condemn the texts that no live job has, nor any that ended after the cutoff."""
        live = {piece for digest in live for piece in digest.split()}
        rows = self._database.query("SELECT digest, used FROM texts WHERE used < ?", (cutoff,))
        self._expired = [row for row in rows if row[0] not in live]
        for digest, _ in self._expired:
            self._leases.pop(digest, None)

    def take_deletions(self) -> list[tuple[str, Sequence[Row]]]:
        """For a few of those. One that has been kept again meanwhile has another `used`, and stays."""
        some = self._expired[-_DELETED_AT_ONCE:]
        del self._expired[-_DELETED_AT_ONCE:]
        return [("DELETE FROM texts WHERE digest = ? AND used = ?", some)] if some else []
