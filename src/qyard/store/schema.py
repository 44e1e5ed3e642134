"""The store's tables. A store names its format, and each later format comes with the statements that lead to it."""

# MIGRATIONS[n] turns format n into format n + 1. Format 0 is an empty database. Never edit one that was released.
MIGRATIONS: list[list[str]] = [
    [
        "CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
        # A job's key is its number and its index in one: see key_of. Bodies are JSON with named fields.
        "CREATE TABLE jobs (key INTEGER PRIMARY KEY, body BLOB NOT NULL)",
        # A subjob has neither `owner` nor `ended` here, since it is listed and purged with its array.
        "CREATE TABLE history (key INTEGER PRIMARY KEY, owner TEXT, ended BIGINT, body BLOB NOT NULL)",
        "CREATE INDEX history_by_owner ON history (owner, key) WHERE owner IS NOT NULL",
        "CREATE INDEX history_by_end ON history (ended) WHERE ended IS NOT NULL",
        "CREATE TABLE records (kind TEXT, name TEXT, turn BIGINT NOT NULL, body BLOB NOT NULL,"
        " PRIMARY KEY (kind, name))",
        # Scripts and environments. No job that is over has used one later than `used`.
        "CREATE TABLE texts (digest TEXT PRIMARY KEY, used BIGINT NOT NULL, body BLOB NOT NULL)",
        # Accounting records that their file may not hold yet.
        "CREATE TABLE accounting (id INTEGER PRIMARY KEY, file TEXT NOT NULL, position BIGINT NOT NULL,"
        " lines BLOB NOT NULL)",
    ],
]
FORMAT = len(MIGRATIONS)
PUT_META = "INSERT INTO meta VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value"

INDEX_BITS = 31
INDEX_MASK = (1 << INDEX_BITS) - 1


def key_of(number: int, index: int | None = None) -> int:
    """An array's subjobs follow it, in order."""
    return number << INDEX_BITS | (0 if index is None else index + 1)
