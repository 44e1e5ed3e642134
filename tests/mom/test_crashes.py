"""kill -9 of the MoM, the keeper or a shepherd."""

import os
import random
import signal
import sys
import time
from collections import Counter

import psutil
import pytest
from support import until
from support.nodes import FOREVER, alive

from qyard.keeper import wire
from qyard.keeper.journal import Journal

DAEMON = "(setsid sh -c 'echo $$ >daemon; exec sleep 1000' &); echo $TMPDIR >tmpdir; echo $$ >script; "


def shepherd_of(node, job):
    return psutil.Process(node.running(job)["session_id"]).ppid()


@pytest.mark.parametrize("victims", ["keeper", "shepherd", "keeper shepherd mom"])
def test_orphans_are_killed_and_reported_lost(node, victims):
    job = node.submit(DAEMON + FOREVER, "-r", "n")
    orphans = [node.number("daemon"), node.number("script")]
    pids = {"keeper": node.keeper, "shepherd": shepherd_of(node, job), "mom": node.pid("mom")}
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for victim in victims.split():
            os.kill(pids[victim], number)
    if "mom" in victims:
        until(lambda: not node.pid("mom"))
        node.revive("mom")
    ended = node.finished(job)
    assert (ended["Exit_status"], ended["run_count"]) == (-4, 1)
    assert not any(map(alive, orphans))
    assert not os.path.exists(node.text("tmpdir").strip())
    assert node.perform("exit 5")["Exit_status"] == 5


def test_a_lost_job_that_is_rerunnable_runs_again(node):
    job = node.submit(f"test -e script && exit 6; echo $$ >script; {FOREVER}")
    node.number("script")
    os.kill(node.keeper, signal.SIGKILL)
    ended = node.finished(job)
    assert (ended["Exit_status"], ended["run_count"]) == (6, 2)


def test_an_exit_status_that_the_keeper_never_read_survives_it(node):
    job = node.submit("until [ -e go ]; do sleep 0.05; done; exit 7")
    node.running(job)
    keeper = node.keeper
    os.kill(keeper, signal.SIGSTOP)
    (node.work / "go").touch()
    until(lambda: not os.listdir(node.home / "aux"))
    os.kill(keeper, signal.SIGKILL)
    ended = node.finished(job)
    assert (ended["Exit_status"], ended["run_count"]) == (7, 1)


def test_limits_hold_and_the_keeper_leaves_while_the_mom_is_away(node):
    job = node.submit(FOREVER, "-l", "walltime=1")
    node.running(job)
    node.crash("mom")
    until(lambda: not node.keeper)
    node.revive("mom")
    assert node.finished(job)["Exit_status"] == -29


def test_a_stuck_shepherd_holds_up_no_other_job(node):
    shepherd = shepherd_of(node, node.submit(FOREVER))
    os.kill(shepherd, signal.SIGSTOP)
    assert node.perform("exit 5")["Exit_status"] == 5
    os.kill(shepherd, signal.SIGCONT)


def test_a_run_that_was_deleted_by_force_is_killed_when_the_mom_returns(node):
    job = node.submit(f"trap '' TERM; echo $$ >script; {FOREVER}")
    script = node.number("script")
    node.crash("mom")
    node.out("qdel", "-W", "force", job)
    node.revive("mom")
    until(lambda: not alive(script))


def test_down_leaves_no_process_and_no_file(node):
    node.perform("true")
    keeper = psutil.Process(node.keeper)
    family = [keeper, *keeper.children()]
    node.down()
    until(lambda: not any(alive(process.pid) for process in family))
    assert not os.listdir(node.home / "aux") + os.listdir(node.home / "mom_priv/jobs")
    assert not list((node.home / "mom_priv/keeper").glob("qyard-*"))


def test_no_run_is_launched_twice_whatever_is_killed(node):
    pick = random.Random(1)
    script = "#!/bin/sh\necho $PBS_NODEFILE >>ran; test -e enough || sleep 0.05"
    array = node.qsub("-J", "1-300", "-o", os.devnull, "-e", os.devnull, "-d", node.work, script=script)
    for victim in ["keeper", "mom", "server"] * 3:
        time.sleep(pick.uniform(0, 0.3))
        if victim == "keeper":
            os.kill(until(lambda: node.keeper), signal.SIGKILL)
        else:
            node.crash(victim)
            node.revive(victim)
    (node.work / "enough").touch()
    assert node.finished(array)["Exit_status"] == 0
    runs = Counter(node.text("ran").split())  # A node file is named after the job and its run number.
    assert set(runs.values()) == {1}
    assert len({run.partition("]")[0] for run in runs}) == 300
    assert node.read("server_priv/accounting").count(";E;") == 301


def test_the_journal_stays_small_and_shrugs_off_a_torn_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    journal = Journal()
    journal.add(b"plan", b"kept", b"plan kept 1")
    for _ in range(500):
        journal.add(b"plan", b"a", b"plan a " + b"1" * 10_000)
        journal.add(b"forget", b"a", b"forget a null")
        journal.commit(durably=False)
    assert os.path.getsize("journal") < 2 << 20
    with open("journal", "ab") as file:
        file.write(b'ended kept {"fa')
    journal = Journal()
    journal.add(b"memo", b"kept", b"memo kept 2")
    journal.commit(durably=True)
    assert Journal().runs == {b"kept": {b"plan": b"plan kept 1", b"memo": b"memo kept 2"}}


def test_a_mom_leaves_a_keeper_of_another_version_alone(node):
    job = node.submit("until test -e go; do sleep 0.05; done")
    node.running(job)
    node.crash("mom")
    newer = "import qyard.keeper.wire as wire; wire.VERSION += 1; import qyard.mom.__main__"
    done = node.run(sys.executable, "-c", newer, node.home / "pbs.conf")
    assert done.returncode == 1
    assert f"the keeper speaks version {wire.VERSION} of its protocol" in done.stderr
    node.revive("mom")
    (node.work / "go").touch()
    ended = node.finished(job)
    assert (ended["Exit_status"], ended["run_count"]) == (0, 1)
