"""A node with a full disk, no room for a process, a clock that steps, or an account that has gone."""

import os
import resource
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
from support import until
from support.nodes import FOREVER, needs_root, needs_users

UNTIL_GO = "until [ -e go ]; do sleep 0.05; done; exit 6"
AS_NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")
FAKETIME = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)


@contextmanager
def small_disk(node, path, mode=711):
    path.mkdir(parents=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size=2m,mode={mode}", "tmpfs", path], check=True)
    try:
        yield path
    finally:
        node.down()
        subprocess.run(["umount", "--lazy", path], check=True)


def fill(path):
    assert subprocess.run(["dd", "if=/dev/zero", f"of={path}/ballast"], capture_output=True).returncode


def waits_for_room(node, cause, *options):
    job = node.submit("echo once >>ran", "-r", "n", *options)
    until(lambda: node.vnode(node.name)["state"] == "down")
    assert cause in node.vnode(node.name)["comment"] and cause in node.out("pbsnodes", "-l")
    assert node.wait_for(job, job_state="Q").get("run_count", 0) == 0
    assert cause in " ".join(node.out("qyard", "why", job).split())
    return job


def runs_once(node, job):
    assert node.finished(job).items() >= {"Exit_status": 0, "run_count": 1}.items() and node.text("ran") == "once\n"
    assert node.vnode(node.name)["state"] == "free" and "comment" not in node.vnode(node.name)


@needs_root
@pytest.mark.parametrize("folder", ["mom_priv/jobs", "mom_priv/keeper", "aux", "spool", "../tmp"])
def test_a_full_disk_on_a_node_takes_it_out_of_service_until_there_is_room(new_node, folder):
    node = new_node
    with small_disk(node, node.home / folder, 1777 if folder == "../tmp" else 711) as path:
        node.start()
        if folder == "../tmp":
            node.configure(f"$tmpdir {path.resolve()}")
        node.running(running := node.submit(UNTIL_GO))
        fill(path)
        job = waits_for_room(node, "No space left", *["-o", "nowhere/out"] * (folder == "spool"))
        if folder == "aux":
            node.crash("server")
            node.revive("server")
            until(lambda: "No space left" in node.vnode(node.name).get("comment", ""))
        (node.work / "go").touch()
        assert node.finished(running)["Exit_status"] == 6
        assert node.read("server_priv/accounting").count(f";S;{job};") == 1
        (path / "ballast").unlink()
        runs_once(node, job)


@needs_users
@pytest.mark.parametrize("setting", ["$tmpdir", "$jobdir_root"])
def test_a_scratch_folder_that_is_closed_to_users_takes_the_node_out(node, setting):
    """As a disk is that has just been mounted."""
    (scratch := node.work / "scratch").mkdir(0o755)
    node.configure(f"{setting} {scratch}")
    node.prefix, sandbox = AS_NOBODY, ["-W", "sandbox=PRIVATE"] * (setting == "$jobdir_root")
    job = waits_for_room(node, "users cannot write there", "-S", "/bin/sh", *sandbox)
    node.prefix = ()
    scratch.chmod(0o1777)
    assert node.finished(job).items() >= {"Exit_status": 0, "run_count": 1}.items()


@needs_users
def test_a_jobs_own_fault_leaves_the_node_in_service(new_node):
    node = new_node
    with small_disk(node, node.home / "mom_priv/keeper"):
        node.start()
        too_large = node.submit("true\n#" + "x" * 3_000_000)
        assert "No space left" in node.wait_for(too_large, job_state="H")["comment"]
        # Root has no limit on processes, and the owner gets the keeper's.
        node.out("qyard", "down", "--home", node.home)
        node.out("prlimit", "--nproc=0", "qyard", "up", "--detach", "--home", node.home)
        over_limit = node.out(*AS_NOBODY, "qsub", "-d", node.work, "-S", "/bin/sh", stdin="true")
        assert "cannot start a process as nobody" in node.wait_for(over_limit, job_state="H")["comment"]
        assert node.perform("true")["Exit_status"] == 0
        assert "out of service" not in node.read("server_logs")


@needs_root
def test_a_full_spool_is_named_in_the_comment_of_a_job_whose_output_it_cut_short(new_node):
    node = new_node
    with small_disk(node, node.home / "spool") as spool:
        node.start()
        direct = node.perform("head -c 3000000 /dev/zero")
        assert (direct["Exit_status"], len(direct["out"])) == (0, 3_000_000)
        spooled = node.finished(node.submit("mkdir later; head -c 3000000 /dev/zero; true", "-o", "later/out"))
        assert "may be cut short" in spooled["comment"] and 0 < len(node.text("later/out")) < 3_000_000
        assert node.perform("echo after")["out"] == "after\n" and not os.listdir(spool)


@needs_users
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
    job = waits_for_room(node, "cannot start a process")
    (node.work / "go").touch()
    assert node.finished(running)["Exit_status"] == 6
    until(lambda: not psutil.Process(node.keeper).children())
    limited = daemons
    limit(max(resource.getrlimit(resource.RLIMIT_NPROC)[0], 1000))
    runs_once(node, job)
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


@needs_users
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


@needs_users
def test_a_job_whose_owner_has_no_home_fails_with_the_cause(node):
    words = ["qsub", "-W", "block=true", "-S", "/bin/sh", "-j", "oe", "-o", "out"]
    done = node.run(*AS_NOBODY, *words, stdin=f"touch {node.work}/ran")
    assert done.returncode and not (node.work / "ran").exists()
    assert "/nonexistent" in node.text("out") and "/nonexistent" in node.job(done.stdout.strip())["comment"]
