"""A node with a full disk, no room for a process, a clock that steps, or an account that has gone."""

import os
import resource
import subprocess
import time
from pathlib import Path

import psutil
import pytest
from support import PRIVILEGED, until
from support.nodes import FOREVER, needs_root

needs_mounts = pytest.mark.skipif(not PRIVILEGED, reason="mounting needs root")
UNTIL_GO = "until [ -e go ]; do sleep 0.05; done; exit 6"
AS_NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")
FAKETIME = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)


def runs_once_released(node, job, cause):
    assert cause in node.job(job)["comment"]
    node.out("qrls", "-h", "s", job)
    assert node.finished(job)["Exit_status"] == 0 and node.text("ran") == "once\n"


@needs_mounts
@pytest.mark.parametrize("folder", ["mom_priv/jobs", "mom_priv/keeper", "aux"])
def test_a_full_disk_on_a_node_runs_no_part_of_a_script_and_loses_no_job(new_node, folder):
    node, path = new_node, new_node.home / folder
    path.mkdir(parents=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m,mode=711", "tmpfs", path], check=True)
    try:
        node.start()
        node.running(running := node.submit(UNTIL_GO))
        assert subprocess.run(["dd", "if=/dev/zero", f"of={path}/ballast"], capture_output=True).returncode
        node.wait_for(job := node.submit("echo once >>ran", "-r", "n"), job_state="H")
        (node.work / "go").touch()
        assert node.finished(running)["Exit_status"] == 6
        (path / "ballast").unlink()
        runs_once_released(node, job, "No space left")
    finally:
        node.down()
        subprocess.run(["umount", "--lazy", path], check=True)


@needs_mounts
def test_a_full_spool_is_named_in_the_comment_of_a_job_whose_output_it_cut_short(new_node):
    node, spool = new_node, new_node.home / "spool"
    spool.mkdir(parents=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64k,mode=711", "tmpfs", spool], check=True)
    try:
        node.start()
        direct = node.perform("head -c 200000 /dev/zero")
        assert (direct["Exit_status"], len(direct["out"])) == (0, 200_000)
        spooled = node.finished(node.submit("mkdir later; head -c 200000 /dev/zero; true", "-o", "later/out"))
        assert "may be cut short" in spooled["comment"] and 0 < len(node.text("later/out")) < 200_000
        assert node.perform("echo after")["out"] == "after\n" and not os.listdir(spool)
    finally:
        node.down()
        subprocess.run(["umount", "--lazy", spool], check=True)


@needs_root
def test_running_out_of_processes_loses_no_job_and_no_daemon(new_node):
    node = new_node
    os.chown(node.home.parent, 54322, 54322)
    node.prefix = ("setpriv", "--reuid=54322", "--regid=54322", "--clear-groups")
    node.start()
    node.running(running := node.submit(UNTIL_GO, "-m", "e"))
    daemons = [node.pid("server"), node.pid("mom"), node.keeper]
    limited = [*daemons, *(shepherd.pid for shepherd in psutil.Process(node.keeper).children())]

    def limit(most):
        for pid in limited:
            node.out("prlimit", f"--pid={pid}", f"--nproc={most}:")

    limit(1)
    node.wait_for(job := node.submit("echo once >>ran", "-r", "n"), job_state="H")
    (node.work / "go").touch()
    assert node.finished(running)["Exit_status"] == 6
    limited = daemons
    limit(max(resource.getrlimit(resource.RLIMIT_NPROC)[0], 1000))
    until(lambda: not psutil.Process(node.keeper).children())
    runs_once_released(node, job, "process")
    assert [node.pid("server"), node.pid("mom"), node.keeper] == daemons
    assert "Traceback" not in node.read("server_logs")


@pytest.mark.skipif(not FAKETIME, reason="libfaketime is not installed")
@pytest.mark.parametrize("step", ["+3h", "-3h"])
def test_a_step_of_the_clock_neither_kills_a_job_nor_spares_one(new_node, step):
    node, clock = new_node, new_node.work / "clock"
    clock.write_text("+0")
    faked = {"FAKETIME_TIMESTAMP_FILE": str(clock), "FAKETIME_NO_CACHE": "1", "FAKETIME_DONT_FAKE_MONOTONIC": "1"}
    faked["LD_PRELOAD"] = str(FAKETIME)
    node.start()
    node.down()
    for part in ("pbs_server", "pbs_mom"):  # Under libfaketime `qyard up` cannot sleep.
        node.out(part, env=faked)
    node.running(within := node.submit(UNTIL_GO, "-l", "walltime=1:00:00"))
    node.running(over := node.submit(FOREVER, "-l", "walltime=3"))
    assert psutil.Process(node.keeper).environ()["LD_PRELOAD"] == str(FAKETIME)
    (node.work / "next").write_text(step)
    (node.work / "next").rename(clock)
    killed = node.finished(over)
    assert killed["Exit_status"] == -29 and abs(killed["history_timestamp"] - time.time()) > 10_000
    node.crash("mom")
    node.out("pbs_mom", env=faked)
    (node.work / "go").touch()
    spared = node.finished(within)
    assert spared["Exit_status"] == 6
    assert all("00:00:03" <= job["resources_used"]["walltime"] < "00:01:00" for job in (killed, spared))


@needs_mounts
def test_the_jobs_of_an_account_that_is_deleted_end_with_the_cause(new_node):
    node, accounts = new_node, new_node.home.parent / "passwd"
    others = Path("/etc/passwd").read_text()
    accounts.write_text(f"{others}leaver:x:54323:65534::{node.work}:/bin/sh\n")
    node.out("unshare", "-m", "sh", "-c", f"mount -B {accounts} /etc/passwd && qyard up --detach --home {node.home}")
    node.prefix = ("setpriv", "--reuid=54323", "--regid=65534", "--clear-groups")
    running, held = node.submit(f"echo kept; {UNTIL_GO}"), node.submit("touch ran", "-h", "-o", "never")
    node.prefix = ()
    node.running(running)
    accounts.write_text(others)
    (node.work / "go").touch()
    assert node.finished(running)["Exit_status"] == 6 and node.text("out") == "kept\n"
    node.crash("server")
    node.revive("server")
    node.out("qrls", held)
    ended = node.finished(held)
    assert ended["Exit_status"] < 0 and "no user leaver" in ended["comment"] and not (node.work / "ran").exists()


@needs_root
def test_a_job_whose_owner_has_no_home_fails_with_the_cause(node):
    words = ["qsub", "-W", "block=true", "-S", "/bin/sh", "-j", "oe", "-o", "out"]
    done = node.run(*AS_NOBODY, *words, stdin=f"touch {node.work}/ran")
    assert done.returncode and not (node.work / "ran").exists()
    assert "/nonexistent" in node.text("out") and "/nonexistent" in node.job(done.stdout.strip())["comment"]
