"""`qyard backup` and `qyard restore` on a live server. tests/cluster runs the first test on PostgreSQL."""

import shutil
import subprocess

import pytest
from support import PRIVILEGED, until
from support.nodes import alive
from support.world import World

from qyard.model import messages
from qyard.rules.rewinding import SKIPPED_IDS, rewind

UNTIL_GO = "until [ -e $PBS_O_WORKDIR/go ]; do sleep 0.05; done; exit 6"


def noting(name):
    return f"echo {name} >>$PBS_O_WORKDIR/ran"


def number(job_id):
    return int(job_id.partition(".")[0])


def go_back_in_time(cluster):
    cluster.qmgr("create queue later queue_type = execution, enabled = true")
    running = cluster.qsub("-r", "n", script=UNTIL_GO)
    ends_since = cluster.qsub("-r", "n", script=f"{noting('ends')}; {UNTIL_GO.replace('go', 'end')}")
    runs_since, once = (cluster.qsub("-q", "later", "-r", r, script=noting(r)) for r in "yn")
    deleted_since = cluster.qsub("-q", "later", script=noting("deleted"))
    untouched = cluster.qsub("-h", script=noting("untouched"))
    cluster.running(running), cluster.running(ends_since)
    config = cluster.home / "sched_priv/sched_config"
    before = config.read_text()
    assert cluster.out("qyard", "backup", "saved").endswith("Live jobs: 6")

    cluster.out("qdel", deleted_since)
    cluster.qmgr("set queue later started = true", "create queue unsaved")
    (cluster.work / "end").touch()
    for job in (ends_since, runs_since, once):
        cluster.finished(job)
    forgotten = cluster.qsub(script=f"echo $$ >$PBS_O_WORKDIR/pid; {UNTIL_GO}")
    pid = int(until(lambda: (path := cluster.work / "pid").exists() and path.read_text()))
    config.write_text("# spoilt\n")

    said = cluster.out("qyard", "restore", "saved")
    assert f"(3): {runs_since} {once} {deleted_since}" in said.replace(f"(4): {ends_since}", "(3):")
    assert config.read_text() == before and cluster.run("qstat", "-Q", "unsaved").returncode
    until(lambda: not alive(pid))
    assert cluster.run("qstat", "-x", forgotten).returncode
    assert cluster.finished(ends_since)["Exit_status"] == messages.LOST
    cluster.qmgr("set queue later started = true")
    cluster.out("qrls", untouched)
    (cluster.work / "go").touch()
    assert (cluster.finished(running)["Exit_status"], cluster.finished(untouched)["Exit_status"]) == (6, 0)
    assert sorted((cluster.work / "ran").read_text().split()) == ["ends", "n", "untouched", "y"]
    assert cluster.out("qselect", "-s", "H").split() == [runs_since, once, deleted_since]
    assert number(new := cluster.qsub("-W", "block=true")) == number(forgotten) + 1 + SKIPPED_IDS
    records = cluster.read("server_priv/accounting")
    assert [records.count(f";Q;{job};") for job in (running, forgotten, new)] == [1, 1, 1]
    (aside,) = cluster.home.glob("server_priv/replaced-*")
    assert (aside / "qyard.db").exists() and (aside / "sched_priv/sched_config").read_text() == "# spoilt\n"


def test_a_restore_reruns_nothing_that_has_run_and_reuses_no_id(cluster):
    go_back_in_time(cluster)


def test_a_home_that_is_lost_comes_back_from_its_backup(svr):
    done, held = svr.qsub("-W", "block=true"), svr.qsub("-h", script="exit 4")
    (svr.home / "mom_priv/config").write_text("$logevent 0xffffffff\n")
    svr.out("qyard", "backup", "saved")
    records = svr.read("server_priv/accounting")
    assert (svr.work / "saved").stat().st_mode & 0o077 == 0
    svr.out("qyard", "down")
    shutil.rmtree(svr.home)
    assert svr.out("qyard", "restore", "saved").endswith("`qyard up` starts it.")
    svr.up()
    assert svr.read("server_priv/accounting") == records and "$logevent" in (svr.home / "mom_priv/config").read_text()
    svr.out("qrls", held)
    assert [svr.finished(job)["Exit_status"] for job in (done, held)] == [0, 4]


def test_a_backup_that_is_damaged_or_another_clusters_changes_nothing(svr):
    svr.qsub("-h", script="the script")
    svr.out("qyard", "backup", "saved")
    server, store = svr.pid("server"), svr.work / "saved/server_priv/qyard.db"
    assert "exists" in svr.run("qyard", "backup", "saved").stderr
    assert "not a backup" in svr.run("qyard", "restore", ".").stderr
    (other := svr.work / "other").mkdir()
    (other / "pbs.conf").write_text("PBS_SERVER=other\n")
    assert "a backup of svr" in svr.run("qyard", "restore", "--home", other, "saved").stderr
    store.write_bytes(store.read_bytes().replace(b"the script", b"the scrape"))
    assert "damaged" in svr.run("qyard", "restore", "saved").stderr
    assert svr.pid("server") == server and not list(svr.home.glob("server_priv/replaced-*"))


def test_a_launch_that_the_backup_had_no_answer_to_is_not_sent_again():
    world = World()
    once, array = world.submit(Rerunable=False), world.submit(array_indices_submitted="1-9")
    world.settle()
    before = set(world.runs["n1"])
    world.runs["n1"].clear()
    rewind(world.state, 0, ())
    world.commit()
    world.restart()
    world.settle()
    assert world.job(once).exit_status == messages.LOST and world.states(array) == "B"
    assert len(world.runs["n1"]) == 4 and before.isdisjoint(world.runs["n1"])


@pytest.mark.skipif(not PRIVILEGED, reason="mounting needs root")
def test_a_backup_that_does_not_fit_names_the_full_disk_and_leaves_nothing(cluster):
    (cluster.home / "server_priv/accounting/20200101").write_bytes(bytes(3 << 20))
    (disk := cluster.work / "disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", disk], check=True)
    try:
        said = cluster.run("qyard", "backup", disk / "saved").stderr
        assert f"backup: {disk}/" in said and "No space left" in said and not list(disk.iterdir())
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)
