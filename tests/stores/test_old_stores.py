"""Every release opens the stores that earlier ones wrote, and finds in them all that those did."""

import gzip
import json
from contextlib import closing
from pathlib import Path

import pytest
from stores.make import reopen, shown

from qyard.model.records import KINDS
from qyard.server.accounting_log import AccountingLog
from qyard.store.database import Sqlite
from qyard.store.schema import FORMAT

HERE = Path(__file__).parent


@pytest.fixture(params=range(1, FORMAT + 1))
def old(request, tmp_path):
    (tmp_path / "store").write_bytes(gzip.decompress((HERE / f"format-{request.param}.db.gz").read_bytes()))
    with closing(Sqlite(str(tmp_path / "store"))) as database:
        yield request.param, database


def test_an_old_store_shows_all_that_it_did(old):
    """A later release may show more. Comments with a time in them depend on the time zone."""
    number, database = old
    now = json.loads(json.dumps(shown(reopen(database))))
    for kind, objects in json.loads((HERE / f"format-{number}.json").read_text()).items():
        assert now[kind].keys() == objects.keys()
        for name, attributes in objects.items():
            steady = {key: text for key, text in attributes.items() if key != "pbs_version" and " at " not in str(text)}
            assert {key: now[kind][name].get(key) for key in steady} == steady, name


def test_the_cluster_in_an_old_store_goes_on(old, tmp_path):
    number, database = old
    if number == FORMAT:
        assert {kind for (kind,) in database.query("SELECT kind FROM records")} == KINDS.keys()
    (logs := tmp_path / "accounting").mkdir()
    AccountingLog(str(logs), database).close()
    assert [len(path.read_text().splitlines()) for path in logs.iterdir()] == [2]
    world = reopen(database)
    assert {job.state for job in world.state.jobs.values()} == set("QHWRSEB")
    for name in world.inventories:
        world.runs[name] = {(job.id, job.run_number) for job in world.on_nodes()}
        world.connect(name)
    (waiting,) = (job.id for job in world.state.jobs.values() if job.name == "waits")
    for _ in range(8):
        world.settle()
        for job in world.on_nodes():
            world.end(job.id)
    assert world.job(waiting).exit_status == 0
