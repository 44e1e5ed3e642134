"""server_dyn_res, with a real program."""

import os
import signal
import time


def test_a_job_that_comes_after_a_lull_does_not_start_on_the_old_answer(cluster):
    free = cluster.work / "free"
    free.write_text("5\n")
    cluster.qmgr("create resource lic type=long")
    with open(cluster.home / "sched_priv/sched_config", "a") as config:
        config.write(f'server_dyn_res: "lic !cat {free}"\n')
    os.kill(cluster.pid("server"), signal.SIGHUP)
    cluster.finished(cluster.qsub("-l", "lic=1"))
    free.write_text("0\n")
    time.sleep(3)  # the lull
    job = cluster.qsub("-l", "lic=1")
    cluster.wait_for(job, comment="Not Running: Insufficient amount of server resource: lic (R: 1 A: 0 T: 0)")
    free.write_text("1\n")
    assert cluster.finished(job)["Exit_status"] == 0
