import pytest
from support.world import START, Accounts, World, refused

from qyard.model import errors
from qyard.model.effects import Account
from qyard.rules.jobs import submitting
from qyard.server.accounting_log import AccountingLog
from qyard.store import schema
from qyard.store.database import Sqlite, StoreError
from qyard.store.store import Store


@pytest.fixture
def database(tmp_path):
    return Sqlite(str(tmp_path / "store.db"))


def count(database, table):
    return database.query(f"SELECT count(*) FROM {table}")[0][0]


def purge(world):
    while world.store.purge():
        pass


def test_what_was_not_committed_is_not_there(database):
    world = World(database=database)
    kept = world.submit()
    world.commit()
    world.submit()
    world.restart()
    assert list(world.state.jobs) == [kept]


def test_history_is_purged_with_its_subjobs_and_texts(database):
    world = World(database=database)
    world.qmgr("set", "server", job_history_duration=100)
    world.submit(array_indices_submitted="1-2", Variable_List="A=1")
    held = world.submit(Hold_Types="u", Variable_List="A=2")
    world.settle()
    world.end("0[1]")
    world.advance(10_000)
    purge(world)
    assert world.show("0[1]")["job_state"] == "X"
    world.end("0[2]")
    world.advance(99)
    purge(world)
    assert world.show("0[]")["Variable_List"].startswith("A=1")
    world.advance(10_000)
    purge(world)
    refused(errors.UNKJOBID, world.job, "0[1]")
    assert (count(database, "history"), count(database, "texts")) == (0, 2)
    world.restart()
    assert world.show(held)["Variable_List"].startswith("A=2")


def test_without_history_a_finished_job_is_gone(database):
    world = World(database=database)
    world.qmgr("set", "server", job_history_enable=False)
    job = world.submit()
    world.settle()
    world.end(job)
    refused(errors.UNKJOBID, world.job, job)
    world.commit()
    assert count(database, "history") == count(database, "jobs") == 0


def test_history_lists_each_job_once_in_order_for_the_owners_asked(database):
    world = World(database=database)
    jobs = [world.submit(("alice", "bob", "carol")[n % 3]) for n in range(1500)]
    for job in jobs[:1400]:
        world.do("delete", job, "root")
        if job == "999.svr":
            world.commit()
    assert list(world.status("job", history="1")) == jobs
    listed = world.status("job", history="1", conditions=[("User_List", "eq", "alice,carol")])
    assert list(listed) == [job for n, job in enumerate(jobs) if n % 3 != 1]


def test_a_store_from_a_later_release_is_refused(database):
    World(database=database)
    database.commit([("UPDATE meta SET value = ? WHERE name = 'format'", [(str(schema.FORMAT + 1),)])])
    with pytest.raises(StoreError, match="later release"):
        Store(database, "svr", Accounts(), START)


def test_a_damaged_record_is_refused(database):
    world = World(database=database)
    world.submit()
    world.commit()
    database.commit([("UPDATE jobs SET body = ?", [(b'{"id":',)])])
    with pytest.raises(StoreError, match="cannot be read"):
        world.restart()


@pytest.mark.parametrize("survives", [0, 10, 27, 1000], ids="{} bytes survive".format)
def test_each_accounting_record_appears_once_whatever_a_crash_left_of_the_file(database, tmp_path, survives):
    World(database=database)
    (folder := tmp_path / "accounting").mkdir()
    log = AccountingLog(str(folder), database)
    for number in range(2):
        database.commit(log.stage([Account("E", str(number), "x=1")], START))
        log.write()
    database.commit(log.stage([Account("E", "2", "x=1")], START))
    log.stage([Account("E", "never committed", "x=1")], START)
    (file,) = folder.iterdir()
    file.write_bytes(file.read_bytes()[:survives])

    log = AccountingLog(str(folder), database)
    database.commit(log.stage([Account("E", "3", "x=1")], START))
    database.commit(log.sync())
    assert [line[19:] for line in file.read_text().splitlines()] == [f";E;{number};x=1" for number in range(4)]
    assert count(database, "accounting") == 0


def test_the_pieces_of_a_long_script_last_as_long_as_its_job(database):
    world, script = World(database=database), b"".join(b"#%9d\n" % n for n in range(200_000))
    world.qmgr("set", "server", job_history_duration=100)
    request = world.request("alice", "submit", changes=[("Hold_Types", "=", "u")], data=script)
    for count, digest in enumerate(world.store.texts.keep_in_pieces(script), 1):
        request.stored = f"{request.stored} {digest}".lstrip()
        purge(world)
        assert len(database.query("SELECT digest FROM texts")) == count
    job = submitting.submit(world.state, request)
    world.advance(10_000)
    purge(world)
    world.restart()
    assert count > 3 and world.store.text(world.job(job).script) == script
    world.do("delete", job)
    world.advance(10_000)
    purge(world)
    assert not database.query("SELECT digest FROM texts WHERE length(body) > 1000")


def test_a_text_that_is_wanted_again_while_a_purge_is_under_way_stays(database):
    world = World(database=database)
    world.qmgr("set", "server", job_history_duration=100)
    for number in range(100):
        world.do("delete", world.submit(Variable_List=f"A={number}"))
    world.advance(1)
    world.advance(10_000)
    while count(database, "texts") > 90:
        world.store.purge()
    jobs = [world.submit(Variable_List=f"A={number}", Hold_Types="u") for number in range(100)]
    purge(world)
    world.restart()
    assert [world.show(job)["Variable_List"].partition(",")[0] for job in jobs] == [f"A={n}" for n in range(100)]
