"""Scripts and environments, each stored once under its digest."""

from hashlib import blake2b

from qyard.store.database import Database, Row, StoreError

_CACHE_BYTES, _CACHE_TEXTS = 8 << 20, 2048
# A text's `used` runs this far ahead, so that it is written once in that time and not once for each job.
_LEASE_SECONDS = 3600


def _digest(text: bytes) -> str:
    return blake2b(text, digest_size=16).hexdigest()


class Texts:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._cache: dict[str, bytes] = {}
        self._cached_bytes = 0
        self._unsaved: dict[str, bytes] = {}
        # The `used` of texts that are known to be stored.
        self._leases: dict[str, int] = {}

    def keep(self, text: bytes) -> str:
        digest = _digest(text)
        if digest not in self._leases:
            self._unsaved[digest] = text
        self._remember(digest, text)
        return digest

    def get(self, digest: str) -> bytes:
        text = self._cache.get(digest) or self._unsaved.get(digest)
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
        if not (renewed or self._unsaved):
            return []
        if len(leases) > 10_000:
            leases.clear()
        leases |= dict.fromkeys([*renewed, *self._unsaved], until)
        new, self._unsaved = [(digest, until, text) for digest, text in self._unsaved.items()], {}
        return [
            ("INSERT INTO texts VALUES (?, ?, ?) ON CONFLICT (digest) DO UPDATE SET used = excluded.used", new),
            ("UPDATE texts SET used = ? WHERE digest = ?", [(until, digest) for digest in renewed]),
        ]

    def expired(self, cutoff: int, live: set[str]) -> list[Row]:
        """The texts that no live job has, nor any that ended after the cutoff. They are to be deleted."""
        rows = self._database.query("SELECT digest FROM texts WHERE used < ?", (cutoff,))
        gone = [row for row in rows if row[0] not in live]
        for (digest,) in gone:
            self._leases.pop(digest, None)
        return gone
