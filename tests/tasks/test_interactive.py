import os
import random
import signal
import subprocess

import psutil
import pytest
from support import until
from support.terminal import Terminal

from qyard.client.connection import Connection
from qyard.home import Home
from qyard.model import errors

SHELL = ("qsub", "-I", "-S", "/bin/bash")


def gone(pid):
    return until(lambda: not psutil.pid_exists(int(pid)))


def test_a_shell_on_a_real_terminal(cluster):
    with Terminal(cluster, *SHELL, size=(31, 113)) as terminal:
        job = terminal.ready()
        assert not terminal.restored
        assert terminal.ask("echo $PBS_ENVIRONMENT $PBS_JOBID $TERM $0") == f"PBS_INTERACTIVE {job} vt220 -bash"
        assert terminal.ask("stty size </dev/tty") == "31 113"
        assert cluster.running(job).items() >= {"interactive": "True", "Rerunable": "False"}.items()
        assert "not rerunnable" in cluster.run("qrerun", job).stderr
        assert cluster.run("qalter", "-r", "y", job).returncode
        terminal.resize(50, 132)
        until(lambda: terminal.ask("stty size") == "50 132")
        terminal.type("sh -c 'echo $((6 * 7)); exec sleep 100'\n")
        terminal.expect("42\r\n")
        terminal.type("\x03")
        terminal.expect(r"\^C")
        assert terminal.ask("echo $?") == "130"
        cluster.out("qmsg", "hello there", job)
        terminal.expect("hello there\r\n")
        terminal.type("exit 7\n")
        terminal.expect(rf"\r\nqsub: job {job} completed\r\n")
        assert terminal.status() == 7 and terminal.restored
    assert cluster.job(job)["Exit_status"] == 7
    assert not list(cluster.work.iterdir())


@pytest.mark.parametrize("limits", ["ncpus=1", "pcput=100"])
def test_a_command_has_the_terminal_from_its_start(cluster, limits):
    words = ("qsub", "-I", "-ry", "-l", limits, "--", "sh", "-c", "stty size </dev/tty; seq 20000; exit 3")
    with Terminal(cluster, *words, size=(11, 22)) as terminal:
        terminal.expect(r"qsub \(Warning\): Interactive jobs will be treated as not rerunnable")
        terminal.ready()
        shown = terminal.expect(r"(?s)\A(.*)\r\nqsub: job \S+ completed")[1]
        assert shown.split("\r\n") == ["11 22", *map(str, range(1, 20001)), ""]
        assert terminal.status() == 3


def test_ctrl_c_while_waiting_deletes_the_job(cluster):
    with Terminal(cluster, *SHELL, "-h") as terminal:
        job = terminal.waiting()
        terminal.type("\x03")
        terminal.expect(f"Job {job} is being deleted")
        assert terminal.status() == 130
    assert cluster.job(job)["job_state"] == "F"


def test_qdel_ends_the_wait_or_the_shell(cluster):
    with Terminal(cluster, *SHELL, "-h") as terminal:
        cluster.out("qdel", job := terminal.waiting())
        terminal.expect(f"qsub: job {job} apparently deleted")
        assert terminal.status() == 3
    cluster.qmgr("set queue workq kill_delay = 600")
    with Terminal(cluster, *SHELL) as terminal:
        job = terminal.ready()
        assert terminal.ask("echo up") == "up"
        cluster.out("qdel", job)
        assert terminal.status() == 129 and terminal.restored


@pytest.mark.parametrize("end", ["kill", "terminate", "hang up"])
def test_the_job_ends_when_the_terminal_goes(cluster, end):
    with Terminal(cluster, *SHELL, "-h") as queued, Terminal(cluster, *SHELL) as running:
        jobs = queued.waiting(), running.ready()
        left = running.ask("setsid sleep 1000 >/dev/null 2>&1 & echo $!")
        for terminal in (queued, running):
            terminal.hang_up() if end == "hang up" else getattr(terminal.process, end)()
        assert all(cluster.finished(job)["substate"] == 91 for job in jobs)
        assert gone(left)
        assert end != "terminate" or (running.status() == 143 and running.restored)


@pytest.mark.parametrize("part", ["server", "mom"])
def test_the_shell_outlasts_a_restart(cluster, part):
    with Terminal(cluster, *SHELL) as terminal:
        job = terminal.ready()
        shell = terminal.ask("echo $$")
        cluster.crash(part)
        terminal.expect(f"qsub: job {job} is out of reach")
        assert terminal.restored
        cluster.revive(part)
        terminal.expect(f"qsub: job {job} is back")
        assert terminal.ask("echo $$") == shell
        terminal.type("exit\n")
        assert terminal.status() == 0


def test_without_a_terminal_the_streams_are_pipes(cluster):
    done = cluster.run("qsub", "-I", stdin="tty; echo oops >/dev/stderr; exit 5")
    assert (done.returncode, done.stdout) == (5, "not a tty\n")
    assert "ready\n\noops\n\nqsub: job 0" in done.stderr
    done = cluster.run("qsub", "-I", "--", "/no/such/program")
    assert done.returncode == 254 and "No such file or directory" in done.stderr
    (cluster.work / "job.sh").write_text("#PBS -I -N typed\necho from the script\n")
    assert cluster.out("qsub", "job.sh", stdin="echo $PBS_JOBNAME") == "typed"


def start(cluster, *words, **pipes):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL} | pipes
    return subprocess.Popen(["qsub", "-I", "--", *words], env=cluster.env, cwd=cluster.work, **pipes)


def test_an_interrupt_reaches_a_job_on_pipes(cluster):
    with start(cluster, "sh", "-c", "trap 'exit 9' INT; echo up; while :; do sleep 1; done") as qsub:
        assert qsub.stdout.readline() == b"up\n"
        qsub.send_signal(signal.SIGINT)
        assert qsub.wait(30) == 9


def test_no_byte_is_lost_or_repeated_across_crashes(cluster):
    data = random.Random(1).randbytes(12 << 20)
    (cluster.work / "in").write_bytes(data)
    with open(cluster.work / "in") as source, start(cluster, "cat", stdin=source) as qsub:
        received = b""
        for part in ("server", "mom", "server"):
            received += qsub.stdout.read(2 << 20)
            cluster.crash(part)
            cluster.revive(part)
        assert received + qsub.stdout.read() == data
        assert qsub.wait(30) == 0


def test_a_stalled_reader_stops_the_writer(cluster):
    with start(cluster, "sh", "-c", "echo $$; exec yes") as qsub:
        writer = psutil.Process(int(qsub.stdout.readline()))
        written = []
        until(lambda: written.append(writer.io_counters().write_chars) or written[-20:] == written[-1:] * 20)
        assert written[-1] < 1 << 20
        qsub.stdout.close()
        assert cluster.finished("0") and gone(writer.pid)


def test_an_array_is_refused_and_only_its_qsub_can_attach(cluster):
    assert "interactive and array job submission cannot be used together" in cluster.run("qsub", "-IJ1-3").stderr
    connection = Connection(home=Home(cluster.env["PBS_CONF_FILE"]))
    with Terminal(cluster, *SHELL, "-h") as terminal:
        job = terminal.waiting()
        with pytest.raises(errors.PbsError, match="Unauthorized"):
            connection.request("attach", [job], {"key": os.urandom(16).hex()})
        cluster.out("qrls", job)
        terminal.expect("ready")
    connection.close()


def test_qsub_says_why_a_job_was_lost(cluster):
    with Terminal(cluster, *SHELL) as terminal:
        job = terminal.ready()
        shell = terminal.ask("echo $$")
        os.kill(psutil.Process(int(shell)).ppid(), signal.SIGKILL)
        terminal.expect(f"qsub: {job} its node was restarted, or the process that watched it was killed")
        assert terminal.status() == 252 and terminal.restored


def test_a_failed_start_is_tried_again_and_loses_no_input(cluster):
    prologue = cluster.home / "mom_priv/prologue"
    prologue.write_text(f"#!/bin/sh\necho prologue >&2\n! mkdir {cluster.work}/once 2>/dev/null || exit 2\n")
    prologue.chmod(0o700)
    done = cluster.run("qsub", "-I", "--", "cat", stdin="typed ahead")
    assert (done.returncode, done.stdout, done.stderr.count("prologue")) == (0, "typed ahead", 2)
