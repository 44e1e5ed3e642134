"""Takes a backup. The server goes on meanwhile."""

import os
import shutil
import tempfile
import time
from contextlib import closing

from qyard import backup
from qyard import home as paths
from qyard.cluster import files
from qyard.home import Home
from qyard.server.accounting_log import AccountingLog
from qyard.server.accounts import Accounts
from qyard.store.database import Sqlite, StoreError
from qyard.store.own import OwnStore
from qyard.store.schema import PUT_META
from qyard.store.store import Store


def save(home: Home, folder: str) -> int:
    """The folder appears only once it is whole and has been read back. Returns the number of live jobs in it."""
    draft = tempfile.mkdtemp(prefix=f".{os.path.basename(folder)}.", dir=os.path.dirname(folder))
    try:
        jobs = _fill(home, draft)
        for inner, _, names in os.walk(draft):
            for name in (*names, "."):
                files.sync(os.path.join(inner, name))
        os.rename(draft, folder)
    except BaseException:
        shutil.rmtree(draft)
        raise
    files.sync(os.path.dirname(folder))
    return jobs


def _fill(home: Home, folder: str) -> int:
    """The store comes first, so that the accounting log has every record that it tells of."""
    began = time.time()
    os.makedirs(accounting := os.path.join(folder, paths.ACCOUNTING))
    snapshot(home, path := os.path.join(folder, paths.STORE))
    for name in (*backup.configuration(home.root), *backup.accounting(home.root)):
        backup.copy(name, home.root, folder)
    shutil.copy(home.conf_file, os.path.join(folder, backup.CONF))
    with closing(Sqlite(path)) as database:
        store = Store(database, home.server_name, Accounts(), began)
        store.check_texts()
        log = AccountingLog(accounting, database)
        database.commit([*log.sync(), (PUT_META, [("backed_up", str(int(began)))])])
        if log.unsynced:
            raise StoreError(f"the accounting records cannot be written to {accounting}")
    return len(store.state.jobs)


def snapshot(home: Home, path: str) -> None:
    """Write the store, as of one moment, to a new SQLite file."""
    if home.role:
        from qyard.store.export import export

        with closing(Sqlite(path)) as copy:
            export(backup.database_address(home), copy)
    elif os.path.exists(store := home.path(paths.STORE)):
        with closing(OwnStore(home, thorough=True)) as database:
            os.close(os.open(path, os.O_CREAT, 0o600))
            database.query("VACUUM INTO ?", (path,))
    else:
        raise StoreError(f"there is no store at {store}")
