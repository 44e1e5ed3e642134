"""kill -9 at each commit, acknowledgement and accounting boundary in the life of a job."""

import itertools
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from support import until

DYING = Path(__file__).parent / "dying.py"
BOUNDARIES = "before a commit", "after a commit", "within a record", "after a reply", "after Launch", "after Discard"


def unsynced(cluster):
    with closing(sqlite3.connect(cluster.home / "server_priv/qyard.db")) as store:
        return store.execute("SELECT count(*) FROM accounting").fetchone()[0]


def live_through(cluster, boundary, count):
    """One job that is not rerunnable. Returns its id, and whether the server got as far as that boundary."""
    options = {"env": cluster.env, "cwd": cluster.work, "stdout": subprocess.PIPE, "text": True}
    server = subprocess.Popen([sys.executable, DYING, cluster.home / "pbs.conf", boundary, str(count)], **options)
    if not server.stdout.read():  # It was killed while it started.
        server.wait()
        cluster.revive("server")
    script = ["/bin/sh", "-c", "echo $PBS_JOBID >>$PBS_O_WORKDIR/ran; exit 3"]
    qsub = subprocess.Popen(["qsub", "-r", "n", "-W", "block=true", "--", *script], **options)
    until(lambda: server.poll() is not None or (qsub.poll() is not None and not unsynced(cluster)))
    if (died := server.poll() is not None) and not cluster.pid("server"):
        cluster.revive("server")
    job = qsub.communicate()[0].strip()
    assert qsub.returncode == 3, (boundary, count)
    cluster.out("qterm") if died else server.terminate()
    server.communicate()
    until(lambda: not cluster.pid("server"))
    return job, died


@pytest.mark.timeout(300)
def test_a_job_runs_once_and_has_each_record_once_wherever_the_server_is_killed(cluster):
    cluster.out("qterm")
    until(lambda: not cluster.pid("server"))
    jobs = []
    for boundary in BOUNDARIES:
        for count in itertools.count(1):
            job, died = live_through(cluster, boundary, count)
            jobs.append(job)
            if not died:
                break
        assert count > 1, f"the server never came {boundary}"
    cluster.revive("server")
    assert (cluster.work / "ran").read_text().split() == jobs == cluster.out("qselect", "-x").split()
    records = [line.split(";")[1:3] for line in cluster.read("server_priv/accounting").splitlines()]
    assert records == [[letter, job] for job in jobs for letter in "QSE"]
