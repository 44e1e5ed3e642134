"""Mail, and hooks that hear of an end, outlive the server."""

import sqlite3
import time
from contextlib import closing

from support import until


def mailer(cluster, first):
    """Gives what reads the subjects that it has sent."""
    path, sent = cluster.work / "mailer", cluster.work / "sent"
    path.write_text(f"#!/bin/sh\ncd {cluster.work}\n{first}\ngrep Subject >>sent\n")
    path.chmod(0o755)
    sent.touch()
    cluster.qmgr(f"set server mailer = {path}")
    return lambda: [line.split()[-1] for line in sent.read_text().splitlines()]


def waiting(cluster):
    with closing(sqlite3.connect(f"file:{cluster.home}/server_priv/qyard.db?mode=ro", uri=True)) as store:
        return store.execute("SELECT count(*) FROM records WHERE kind IN ('mail', 'hook_event')").fetchone()[0]


def test_mail_and_hooks_that_are_due_survive_a_killed_server(cluster, hook, notes):
    sent = mailer(cluster, "[ -e open ] || { while kill -0 $PPID; do sleep 0.05; done; exit; }")
    script = f"""
        os.path.exists("{cluster.work}/open") or __import__("time").sleep(100)
        note(e.resv.resvid if e.type == pbs.RESV_END else f"{{e.job.id}}={{e.job.Exit_status}}")
    """
    hook("h", "jobobit,resv_end", script, "alarm=100")
    jobs = [cluster.qsub("-m", "e", script="exit 3") for _ in range(2)]
    begin = time.strftime("%Y%m%d%H%M", time.localtime(time.time() + 3600))
    reservation = cluster.out("pbs_rsub", "-I", "30", "-m", "n", "-R", begin, "-D", "60").split()[0]
    cluster.out("pbs_rdel", reservation)
    for job in jobs:
        cluster.finished(job)
    cluster.crash("server")
    assert (sent(), notes()) == ([], [])
    (cluster.work / "open").touch()
    cluster.revive("server")
    until(lambda: not waiting(cluster))
    assert set(sent()) == set(jobs) and set(notes()) == {*(f"{job}=3" for job in jobs), reservation}


def test_a_mailer_that_is_busy_is_tried_again_and_a_clean_stop_repeats_nothing(cluster):
    sent = mailer(cluster, "[ -e tried ] || { touch tried; exit 75; }")
    job = cluster.qsub("-m", "b")
    assert until(sent) == [job]
    cluster.down()
    assert not waiting(cluster)
