"""Copies a PostgreSQL store into SQLite. It takes no lock, so the leader goes on."""

import psycopg

from qyard.store.database import Sqlite, StoreError
from qyard.store.schema import MIGRATIONS

_PAGE = 500


def export(address: str, copy: Sqlite) -> None:
    try:
        with psycopg.connect(address, connect_timeout=30) as source:
            source.isolation_level, source.read_only = psycopg.IsolationLevel.REPEATABLE_READ, True
            ((found,),) = source.execute("SELECT value FROM meta WHERE name = 'format'").fetchall()
            copy.commit([(statement, [()]) for migration in MIGRATIONS[: int(found)] for statement in migration])
            for table in copy.tables():
                with source.cursor(table, binary=True) as cursor:
                    cursor.execute(f"SELECT * FROM {table}")
                    while rows := cursor.fetchmany(_PAGE):
                        copy.commit([(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)])
    except psycopg.Error as error:
        raise StoreError(f"PostgreSQL: {' '.join(str(error).split())}") from error
