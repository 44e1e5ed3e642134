"""Puts a backup in place of a cluster's store and configuration. What it replaces is kept."""

import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, suppress

from qyard import backup
from qyard import home as paths
from qyard.backup.saving import snapshot
from qyard.cluster import SetupError, files
from qyard.home import Home
from qyard.rules.rewinding import rewind
from qyard.server.accounts import Accounts
from qyard.store.database import Sqlite, StoreError
from qyard.store.schema import PUT_META
from qyard.store.store import Store

# Settings of pbs.conf that describe a host, and not the cluster.
_OF_THE_HOST = ("QYARD_", "PBS_HOME", "PBS_EXEC", "PBS_START_")
_RECORD = re.compile(rb"[^;]*;(\w);([RSM]?([0-9]{1,10})[^;]*);")
_LOCK_PATIENCE = 5


def new_conf(conf_file: str, folder: str) -> None:
    """For a home that is lost. It comes back as a cluster of one machine."""
    old = Home(os.path.join(folder, backup.CONF)).settings
    kept = {name: value for name, value in old.items() if not name.startswith(_OF_THE_HOST)}
    files.set_in_conf(conf_file, kept)


class Restoration:
    """Making one checks all that can be checked while the cluster runs. `aside` gets what is replaced."""

    def __init__(self, home: Home, folder: str) -> None:
        self._home, self._folder = home, folder
        if home.role:
            _require_no_other_server(home)
        for private in ("server_priv", paths.SCHED_PRIV):
            os.makedirs(home.path(private), 0o750, exist_ok=True)
        os.makedirs(home.path("mom_priv"), 0o751, exist_ok=True)
        self.aside = tempfile.mkdtemp(prefix=time.strftime("replaced-%Y%m%d-"), dir=home.path("server_priv"))
        self._draft = os.path.join(self.aside, "restored.db")
        try:
            self._check()
        except BaseException:
            shutil.rmtree(self.aside)
            raise

    def _check(self) -> None:
        shutil.copy(os.path.join(self._folder, paths.STORE), self._draft)
        with closing(Sqlite(self._draft)) as database:
            database.check()
            store = Store(database, self._home.server_name, Accounts(), time.time())
            store.check_texts()
            meta: dict[str, str] = dict(database.query("SELECT name, value FROM meta"))
        if "backed_up" not in meta:
            raise SetupError(f"{self._folder} was not made by `qyard backup`")
        if meta["name"] != self._home.server_name:
            hint = "name a new folder with --home to restore it as a cluster of its own"
            raise SetupError(f"that is a backup of {meta['name']}, and this is {self._home.server_name}", hint)
        self.taken = int(meta["backed_up"])

    def perform(self) -> tuple[int, list[str]]:
        """The server must be stopped. Returns the next job's number and the jobs that are held."""
        self._restore_files()
        with closing(Sqlite(self._draft)) as database:
            store = Store(database, self._home.server_name, Accounts(), time.time())
            highest, over = -1, set[str]()
            for letter, name, number in self._later_records():
                highest = max(highest, int(number))
                if letter in b"EDA" and name.decode(errors="replace") in store.state.jobs:
                    over.add(name.decode())
            held = rewind(store.state, highest, over)
            store.commit([("DELETE FROM meta WHERE name = 'backed_up'", [()])])
        (self._replace_postgres if self._home.role else self._replace_sqlite)()
        return store.state.next_number, [job.id for job in held]

    def _restore_files(self) -> None:
        """The accounting log only grows, so a day's file that is there already is usually the better one."""
        root, folder = self._home.root, self._folder
        short = [name for name in backup.accounting(folder) if _size(root, name) < _size(folder, name)]
        wanted = {*backup.configuration(folder), *short}
        for name in {*backup.configuration(root), *short}:
            if os.path.exists(path := os.path.join(root, name)):
                backup.copy(name, root, self.aside)
                if name not in wanted:
                    os.unlink(path)
        for name in wanted:
            backup.copy(name, folder, root)

    def _later_records(self) -> Iterator[tuple[bytes, ...]]:
        first_day = os.path.join(paths.ACCOUNTING, time.strftime("%Y%m%d", time.localtime(self.taken - 86400)))
        for name in backup.accounting(self._home.root):
            if name >= first_day:
                with open(self._home.path(name), "rb") as file:
                    yield from (record.groups() for line in file if (record := _RECORD.match(line)))

    def _replace_sqlite(self) -> None:
        """The mark goes last, so that a restore that is cut short is not taken for a new cluster."""
        path = self._home.path(paths.STORE)
        for old in (path, f"{path}-wal", f"{path}-shm"):
            if os.path.exists(old):
                os.rename(old, os.path.join(self.aside, os.path.basename(old)))
        os.rename(self._draft, path)
        files.sync(os.path.dirname(path))
        files.write(self._home.path(paths.FOUNDED), "")

    def _replace_postgres(self) -> None:
        """It holds the leader's lock meanwhile. If it is cut short the database is empty, which no server accepts."""
        from qyard.store.postgres import Postgres

        with closing(Postgres(backup.database_address(self._home))) as database, closing(Sqlite(self._draft)) as draft:
            deadline = time.monotonic() + _LOCK_PATIENCE
            while not database.try_to_lead():
                if time.monotonic() > deadline:
                    raise SetupError("a server on another head has taken the lead", "run `qyard down` there")
                time.sleep(0.1)
            with suppress(StoreError):  # A store that cannot be read is just what a restore is for.
                draft.commit([(PUT_META, database.query("SELECT name, value FROM meta WHERE name = 'term'"))])
                snapshot(self._home, os.path.join(self.aside, os.path.basename(paths.STORE)))
            database.commit([(f"DROP TABLE IF EXISTS {table}", [()]) for table in draft.tables()])
            database.adopt(draft)
        os.unlink(self._draft)


def _size(root: str, name: str) -> int:
    return os.path.getsize(path) if os.path.exists(path := os.path.join(root, name)) else -1


def _require_no_other_server(home: Home) -> None:
    from qyard.store.postgres import Postgres

    with closing(Postgres(backup.database_address(home))) as database:
        if others := sorted(database.heads().keys() - {home.host_name}):
            raise SetupError(f"a server is running on {', '.join(others)}", "run `qyard down` there first")
