import os
import pty
import subprocess

import pytest


def start(cluster, *words, **streams):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    return subprocess.Popen(["qyard", *words], env=cluster.env | {"TERM": "xterm"}, text=True, **streams)


def read_until(screen, text):
    """What the terminal shows, up to some text."""
    shown = b""
    while text not in shown:
        shown += os.read(screen, 1 << 16)
    return shown


def gated(cluster, before="", after=""):
    """A script that goes on once the file `go` exists."""
    return f"{before}\nuntil [ -e {cluster.work}/go ]; do sleep 0.02; done\n{after}"


def test_wait_exits_as_the_first_job_that_failed(cluster):
    good, bad, worse = (cluster.qsub(script=f"exit {status}") for status in (0, 7, 9))
    assert cluster.out("qyard", "wait", good) == ""
    done = cluster.run("qyard", "wait", good, bad, worse)
    assert (done.returncode, done.stderr.splitlines()[0]) == (7, f"qyard wait: {bad} ended with status 7")
    cluster.out("qdel", held := cluster.qsub("-h"))
    assert cluster.run("qyard", "wait", held).returncode == 3
    done = cluster.run("qyard", "wait", cluster.qsub("-h"), "99")
    assert (done.returncode, done.stderr) == (1, f"qyard wait: Unknown Job Id 99.{cluster.name}\n")


def test_wait_survives_a_restart_and_draws_a_bar_on_a_terminal(cluster):
    array = cluster.qsub("-J", "1-3", script=f'[ "$PBS_ARRAY_INDEX" = 1 ] && exit 1\n{gated(cluster)}')
    screen, terminal = pty.openpty()
    with start(cluster, "wait", array, stderr=terminal) as waiting:
        read_until(screen, b"1/3")
        cluster.crash("server")
        (cluster.work / "go").touch()
        cluster.revive("server")
        assert b"3/3" in read_until(screen, b"had subjobs that failed")
        assert waiting.wait() == 1


def test_wait_hears_of_subjobs_that_are_deleted_before_they_start(cluster):
    array = cluster.qsub("-J", "1-4%1", script=gated(cluster))
    screen, terminal = pty.openpty()
    with start(cluster, "wait", array.replace("[]", "[3-4]"), cluster.qsub("-J", "1-2"), stderr=terminal) as waiting:
        read_until(screen, b"/2")
        cluster.out("qdel", array.replace("[]", "[3]"))
        cluster.out("qdel", array)
        assert waiting.wait() == 3


def test_logs_follows_from_before_the_start_through_a_restart_to_the_end(cluster):
    (cluster.work / "out").write_text("of an earlier job\n")
    job = cluster.qsub("-h", "-o", "out", script=gated(cluster, "echo one", "echo two; echo oops >&2"))
    assert "has not started" in cluster.run("qyard", "logs", job).stderr
    with start(cluster, "logs", "-f", job) as following:
        cluster.out("qrls", job)
        assert following.stdout.readline() == "one\n"
        assert cluster.out("qyard", "logs", job) == "one"
        cluster.crash("server")
        (cluster.work / "go").touch()
        assert following.stdout.readline() == "two\n"
        cluster.revive("server")
        assert (following.stdout.read(), following.stderr.read(), following.wait()) == ("", "oops\n", 0)
    assert cluster.out("qyard", "logs", "-e", job) == "oops"
    assert cluster.out("qyard", "logs", "-f", job) == "one\ntwo"


def test_logs_finds_joined_streams_folders_and_subjobs(cluster):
    (cluster.work / "logs").mkdir()
    both = "echo out$PBS_ARRAY_INDEX; echo err >&2"
    for options in (["-j", "oe"], ["-j", "eo"], ["-o", "same", "-e", "same"], ["-o", "logs", "-e", "logs"]):
        done = cluster.run("qyard", "logs", "-f", cluster.qsub(*options, script=both))
        assert done.stdout + done.stderr == "out\nerr\n", options
    array = cluster.qsub("-J", "1-2", script=both)
    assert cluster.out("qyard", "logs", "-f", array.replace("[]", "[2]")) == "out2"
    assert "each subjob" in cluster.run("qyard", "logs", array).stderr
    cluster.finished(removed := cluster.qsub("-R", "oe"))
    assert "there is no file" in cluster.run("qyard", "logs", removed).stderr
    cluster.out("qdel", held := cluster.qsub("-h"))
    assert "never ran" in cluster.run("qyard", "logs", "-f", held).stderr


def test_wait_needs_no_history_and_takes_a_long_range(cluster):
    cluster.qmgr("set server job_history_enable = False")
    array, slow = cluster.qsub("-h", "-J", "1-5000"), cluster.qsub(script=gated(cluster, after="exit 4"))
    screen, terminal = pty.openpty()
    with start(cluster, "wait", slow, array.replace("[]", "[1-5000]"), array, stderr=terminal) as waiting:
        read_until(screen, b"/5000")
        cluster.out("qdel", array)
        (cluster.work / "go").touch()
        read_until(screen, b"[5000]")
        assert waiting.wait() == 4


@pytest.mark.parametrize("options", [(), ("-d", "."), ("-W", "sandbox=PRIVATE")])
def test_logs_finds_output_that_is_kept_in_the_home_folder(cluster, options):
    job = cluster.qsub("-k", "oe", "-W", "block=true", *options, "--", "/bin/echo", "kept")
    assert cluster.out("qyard", "logs", job) == "kept"
