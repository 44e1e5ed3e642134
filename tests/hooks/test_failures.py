"""Hooks that go wrong harm only the request that they were asked about."""

import subprocess

import psutil
from support import until

EXCEPTION = "qsub: request rejected as filter hook 'h' encountered an exception. Please inform Admin\n"


def gone(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_hook_that_raises_or_dies_rejects_and_the_log_says_why(cluster, hook):
    hook("h", "queuejob", "exec(e.job.Variable_List.get('DO', ''))")
    for code, logged in {
        "1/0": "ZeroDivisionError: division by zero",
        "os._exit(0)": "exited with status 0",
        "os.abort()": "Fatal Python error: Aborted",
        "raise KeyboardInterrupt": "KeyboardInterrupt",
    }.items():
        assert cluster.run("qsub", "-vDO", stdin="true", env={"DO": code}).stderr == EXCEPTION
        until(lambda: logged in cluster.read("server_logs"))  # noqa: B023
        cluster.qsub("-h")
    assert 'File "h.PY", line 4' in cluster.read("server_logs")


def test_exit_accepts_and_the_last_word_counts(cluster, hook):
    script = """
        e.job.project = "set"
        try:
            e.accept() if e.job.Job_Name == "caught" else __import__("sys").exit(3)
        except SystemExit:
            if e.job.Job_Name != "caught":
                raise
            e.reject("after all")
    """
    hook("h", "queuejob", script)
    assert cluster.job(cluster.qsub("-h"))["project"] == "set"
    assert cluster.run("qsub", "-Ncaught", stdin="true").stderr == "qsub: after all\n"


def test_a_hook_that_hangs_is_overtaken_and_killed_with_its_children(cluster, hook, notes):
    script = """
        if e.job.Job_Name == "hang":
            child = __import__("subprocess").Popen(["sleep", "100"])
            note(os.getpid(), child.pid)
            child.wait()
    """
    hook("h", "queuejob", script, "alarm=3")
    words = ["qsub", "-Nhang", "--", "/bin/true"]
    with subprocess.Popen(words, env=cluster.env, cwd=cluster.work, stderr=subprocess.PIPE, text=True) as slow:
        pids = until(notes)[0].split()
        assert cluster.qsub().startswith("0.")
        assert "'h' got an alarm call" in slow.stderr.read()
    until(lambda: all(map(gone, pids)))
    assert 'File "h.PY", line 8' in cluster.read("server_logs")


def test_a_hanging_hook_dies_with_its_server(cluster, hook, notes):
    hook("h", "periodic", "note(os.getpid())\nwhile True: pass", "freq=1")
    (pid,) = until(notes)
    cluster.crash("server")
    until(lambda: gone(pid))


def test_what_a_hook_prints_is_logged_up_to_a_limit(cluster, hook):
    hook("h", "queuejob", "print('hello'); os.system('yes | head -c 5000000'); pbs.logjobmsg('7.x', 'a\\x1b;b')")
    cluster.qsub("-h")
    log = until(lambda: "left out" in (log := cluster.read("server_logs")) and log)
    assert ";Hook;h;hello\n" in log and ";Job;7.x;a\\x1b;b\n" in log and len(log) < 2_000_000


def test_one_run_leaves_nothing_for_the_next(cluster, hook, notes):
    script = """
        import sys
        note("seen" in globals(), hasattr(pbs, "seen"), "SEEN" in os.environ, "/seen" in sys.path, os.getcwd() == "/")
        seen = pbs.seen = os.environ["SEEN"] = "1"
        sys.path.append("/seen")
        os.chdir("/")
        os.fork() and os.wait()
    """
    hook("h", "queuejob", script)
    assert [cluster.qsub("-h")[0] for _ in range(2)] == ["0", "1"]
    assert notes() == ["False False False False False"] * 2
