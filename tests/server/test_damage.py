"""A store that is read-only, damaged or behind is refused. It is never taken for a smaller cluster."""

import os
import random
import subprocess
from contextlib import closing

import pytest
from support import until
from support.world import START, Accounts, World

from qyard.home import Home
from qyard.store.database import StoreError
from qyard.store.own import OwnStore
from qyard.store.store import Store

PAGE = 4096


def refusal(cluster):
    again = cluster.run("qyard", "up", "--detach")
    assert again.returncode == 1 and "Traceback" not in again.stderr and cluster.pid("server") is None
    return again.stderr


def test_a_start_that_fails_before_the_log_is_open_says_why_once(cluster):
    cluster.out("qyard", "down")
    (lock := cluster.home / "server_priv/server.lock").unlink(missing_ok=True)
    lock.mkdir()
    said = cluster.run("pbs_server").stderr
    lock.rmdir()
    assert said.count("Is a directory") == 1


@pytest.mark.parametrize("harm", [os.unlink, lambda path: os.truncate(path, os.path.getsize(path) - PAGE)])
def test_a_write_ahead_log_that_is_lost_or_cut_short_is_noticed(cluster, harm):
    kept = cluster.qsub("-h")
    cluster.out("qyard", "down")
    cluster.up()
    cluster.out("qalter", "-N", "renamed", kept)
    cluster.crash("server")
    harm(cluster.home / "server_priv/qyard.db-wal")
    assert "qyard.db lacks its last" in refusal(cluster)
    assert "lacks its last" in cluster.run("qyard", "backup", "saved").stderr and not os.listdir(cluster.work)
    (cluster.home / "server_priv/founded").unlink()
    cluster.up()
    assert cluster.out("qselect") == kept


def test_a_read_only_store_is_refused(cluster):
    held, store = cluster.qsub("-h"), cluster.home / "server_priv/qyard.db"
    cluster.out("qyard", "down")
    lock, unlock = (("chmod", "400"), ("chmod", "600")) if os.getuid() else (("mount", "-Br", store), ("umount",))
    if subprocess.run([*lock, store]).returncode:
        pytest.skip("this root may not mount")
    try:
        assert str(store) in refusal(cluster)
    finally:
        subprocess.run([*unlock, store], check=True)
    cluster.up()
    assert cluster.out("qselect") == held


def test_a_script_that_was_altered_in_the_store_is_never_run(cluster):
    held, store = cluster.qsub("-h", script="touch $PBS_O_WORKDIR/right"), cluster.home / "server_priv/qyard.db"
    cluster.out("qyard", "down")
    store.write_bytes(store.read_bytes().replace(b"/right", b"/wrong"))
    cluster.up()
    cluster.run("qrls", held)
    until(lambda: cluster.pid("server") is None)
    assert "missing or altered" in cluster.read("server_logs") and not os.listdir(cluster.work)


def test_whichever_page_is_damaged_the_store_is_refused_or_has_every_job(tmp_path):
    (tmp_path / "server_priv").mkdir()
    (tmp_path / "pbs.conf").touch()
    home, path, chance = Home(str(tmp_path / "pbs.conf")), tmp_path / "server_priv/qyard.db", random.Random(1)
    world = World(database=OwnStore(home))
    jobs = [world.submit(Hold_Types="u", Variable_List=f"N={n}") for n in range(90)]
    for job in jobs[::3]:
        world.do("delete", job)
    world.commit()
    world.database.close()
    sound, refused = path.read_bytes(), 0

    def load():
        with closing(OwnStore(home)) as database:
            assert sorted(Store(database, "svr", Accounts(), START).state.jobs) == sorted({*jobs} - {*jobs[::3]})
        with closing(OwnStore(home, thorough=True)) as database:
            store = Store(database, "svr", Accounts(), START)
            store.check_texts()
            return sorted([*store.state.jobs, *(job.id for job in store.jobs())])

    for at in range(0, len(sound), PAGE):
        elsewhere = chance.randrange(0, len(sound), PAGE)
        for page in (bytes(PAGE), chance.randbytes(PAGE), sound[elsewhere : elsewhere + PAGE], None):
            path.write_bytes(sound[:at] + (page + sound[at + PAGE :] if page else b""))
            try:
                assert load() == sorted(jobs), f"at byte {at}"
            except StoreError:
                refused += 1
    assert refused > 3 * len(sound) // PAGE
