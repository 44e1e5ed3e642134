import os
import signal
import subprocess

import psutil
from support import until


def start_qsub(cluster, *words):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    # A shell that starts the tests in the background has them ignore SIGINT.
    return subprocess.Popen(
        ["env", "--default-signal=INT", "qsub", *words], env=cluster.env, cwd=cluster.work, text=True, **pipes
    )


def test_a_script_saved_on_windows_runs(cluster):
    script = "\ufeff#!/bin/sh\r\n#PBS -j oe -o out  # both in one\r\n#PBS -l walltime=5:00\r\necho fine\r\n"
    (cluster.work / "my job.sh").write_bytes(script.encode())
    job = cluster.job(cluster.qsub("-W", "block=true", "my job.sh"))
    assert (job["Job_Name"], job["Resource_List"]["walltime"]) == ("my_job.sh", "00:05:00")
    assert job["Submit_arguments"] == "-W block=true my job.sh"
    assert (cluster.work / "out").read_bytes() == b"fine\n"


def test_any_value_survives_the_environment(cluster):
    awkward = {"A": "x,y\\,\"'\n\\", "B": os.fsdecode(b"\xff\x1b"), "PBS_ARRAY_INDEX": "9"}
    script = 'printf "%s|%s|%s|%s" "$A" "$B" "$C" "${PBS_ARRAY_INDEX-unset}"'
    cluster.qsub("-V", "-v", "C='1,2'", "-o", "out", "-W", "block=true", script=script, env=awkward)
    assert (cluster.work / "out").read_bytes() == b"x,y\\,\"'\n\\|\xff\x1b|1,2|unset"


def test_torque_options(cluster):
    (cluster.work / "there").mkdir()
    cluster.qsub("-t", "3,9%1", "-d", "there", "-W", "block=true", script='echo "$PBS_O_WORKDIR" >ran$PBS_ARRAYID')
    assert [path.read_text() for path in cluster.work.glob("there/ran[39]")] == [f"{cluster.work}/there\n"] * 2


def test_bad_input_names_its_cause_and_makes_no_job(cluster):
    for words, script, status, first, hint in (
        (["-p", "high"], "", 2, "qsub: illegal -p value", "not a whole number"),
        ([], "#PBS -p high", 1, "qsub: illegal -p value", "not a whole number"),
        ([], "#PBS \u2013N x", 1, "qsub: directive error: \u2013N x", "plain -"),
        (["-l", "walltime"], "", 2, "qsub: illegal -l value", "NAME=VALUE"),
        (["-l", "mem=1.5gb"], "", 166, "qsub: Illegal attribute or resource value Resource_List.mem", "whole number"),
        (["-v", "A=1,2"], "", 1, "qsub: cannot send environment with the job", "needs quotes"),
        (["-c", "c=5"], "", 2, "qsub: illegal -c value", "checkpoint"),
        (
            ["-", "-N", "late"],
            "",
            2,
            "hint: end with one script, or with -- and a program. A script takes no arguments: use -v",
            "-v",
        ),
        (["-X"], "", 2, "qsub: option -X is not supported", "X11"),
        (["-d", "nowhere"], "", 2, "qsub: illegal -d value", "not a folder"),
    ):
        done = cluster.run("qsub", *words, stdin=script)
        lines = done.stderr.splitlines()
        assert (done.returncode, lines[0]) == (status, first)
        assert any(line.startswith("hint: ") and hint in line for line in lines), done.stderr
    assert cluster.out("qselect", "-x") == ""


def test_a_submission_outlives_the_server_that_took_it(cluster):
    os.kill(cluster.pid("server"), signal.SIGSTOP)
    qsub = start_qsub(cluster, "-h", "--", "/bin/true")
    until(lambda: sleeps_on_a_socket(qsub.pid))
    cluster.crash("server")
    cluster.revive("server")
    assert qsub.communicate() == (f"0.{cluster.name}\n", "")
    assert cluster.out("qselect") == f"0.{cluster.name}"


def sleeps_on_a_socket(pid):
    process = psutil.Process(pid)
    return process.status() == psutil.STATUS_SLEEPING and process.net_connections("unix")


def test_a_blocked_qsub_waits_through_a_restart(cluster):
    qsub = start_qsub(cluster, "-h", "-W", "block=true", "--", "/bin/sh", "-c", "exit 7")
    job = qsub.stdout.readline().strip()
    cluster.crash("server")
    cluster.revive("server")
    cluster.out("qrls", job)
    assert (qsub.communicate(), qsub.returncode) == (("", ""), 7)


def test_interrupting_a_blocked_qsub_leaves_the_job(cluster):
    qsub = start_qsub(cluster, "-h", "-W", "block=true", "--", "/bin/true")
    job = qsub.stdout.readline().strip()
    qsub.send_signal(signal.SIGINT)
    assert (qsub.communicate()[1], qsub.returncode) == (f"qsub: wait for job {job} interrupted by signal 2\n", 2)
    assert cluster.job(job)["job_state"] == "H"
