"""Starting, steering and ending a job's processes."""

import os
import pwd
import shutil
import signal

import psutil
import pytest
from support import until
from support.nodes import FOREVER, alive, needs_users

from qyard.keeper.control.command import clean_script
from qyard.keeper.plan import STATUSES
from qyard.model import messages


def test_the_keepers_statuses_are_the_servers():
    named = {name.removeprefix("OVER_").lower(): value for name, value in vars(messages).items() if name.isupper()}
    named |= {"unstarted": messages.FAILED_BEFORE_FILES, "failed": messages.FAILED_AFTER_FILES}
    shared = named.keys() & STATUSES.keys()
    assert shared >= {"retry", "lost", "rerun", "walltime"}
    assert {fate: STATUSES[fate] for fate in shared} == {fate: named[fate] for fate in shared}


def test_a_script_loses_its_crlf_and_mark_unless_it_is_binary():
    assert clean_script("\xef\xbb\xbf#!/bin/sh\r\nls\r\n") == b"#!/bin/sh\nls\n"
    assert clean_script("exit\n\0\r\n") == b"exit\n\0\r\n"


def test_the_script_leads_its_session_and_inherits_nothing(shared):
    job = shared.perform("#!/bin/sh\necho $$; ls /proc/self/fd; grep SigIgn /proc/$$/status; umask; cat")
    *found, _, ignored, umask = job["out"].split()[-8:]
    assert (found, umask) == ([str(job["session_id"]), "0", "1", "2", "3"], "0077")
    assert not [number for number in signal.valid_signals() if int(ignored, 16) >> number - 1 & 1]


def test_the_commands_work_in_a_job(shared):
    assert "Job_Name = inner" in shared.perform("qstat -f $PBS_JOBID", "-N", "inner")["out"]


@pytest.mark.parametrize("shell", list(filter(shutil.which, ["sh", "zsh", "tcsh"])))
def test_other_shells_run_a_script(shared, shell):
    path = shutil.which(shell)
    assert shared.perform("echo $PBS_JOBNAME; exit 3", "-S", path, "-N", "it")["Exit_status"] == 3
    assert shared.text("out").endswith("it\n")


def test_an_interpreter_takes_its_argument_and_need_not_be_a_shell(shared):
    assert shared.perform("#!/bin/sh -e\nfalse\necho on")["Exit_status"] == 1
    assert shared.perform("one\ntwo\n", "-S", shutil.which("tac"))["out"].endswith("two\none\n")


def test_a_command_is_sought_on_the_path_and_a_missing_one_is_named(shared):
    assert shared.perform("", "--", "echo", "\udcff")["out"] == "\udcff\n"
    for limits in ([], ["-l", "nice=1"]):
        job = shared.perform("", *limits, "--", "/no/such")
        assert job["Exit_status"] == 254
        assert "exec of /no/such failed with error: No such file or directory" in job["out"]


def test_one_jobs_files_do_not_show_in_the_next(shared):
    long = "# " + "x" * 5000 + "\necho first; touch $TMPDIR/left; ln $0 saved"
    shared.perform(long)
    assert shared.perform("ls -A $TMPDIR; wc -c <$0\n")["out"].split()[-1] == "25"
    assert "left" not in shared.text("out")
    assert shared.text("saved") in (long, "")  # The link fails where PBS_HOME is on another file system.


def test_tmpdir_goes_with_all_that_is_in_it(shared):
    tmpdir = shared.perform("mkdir -p $TMPDIR/a/b; chmod 0 $TMPDIR/a; echo $TMPDIR")["out"].split()[-1]
    assert "pbs." in tmpdir
    assert not os.path.exists(tmpdir)


def test_limits_on_each_process(shared):
    script = "#!/bin/sh\nulimit -t; ulimit -m; ulimit -v; ulimit -f; nice"
    job = shared.perform(script, "-l", "pcput=50,pmem=100mb,pvmem=2gb,file=1mb,nice=19")
    assert job["out"].split()[-5:] == ["50", "102400", "2097152", "2048", "19"]


def test_cput_is_enforced(shared):
    job = shared.perform("while :; do :; done", "-l", "cput=0")
    assert job["Exit_status"] == -28
    assert "=>> PBS: job killed: cput" in job["out"]
    assert job["resources_used"]["cput"] >= "00:00:01"


def test_a_shortened_walltime_is_enforced(shared):
    job = shared.submit(FOREVER, "-l", "walltime=1000")
    shared.running(job)
    shared.out("qalter", "-l", "walltime=0", job)
    assert shared.finished(job)["Exit_status"] == -29


def test_what_the_script_leaves_to_finish_its_output_may_do_so(shared):
    assert shared.perform("#!/bin/bash\nexec > >(cat); echo last")["out"].endswith("last\n")


def test_a_child_has_the_kill_delay_although_the_script_has_gone(shared):
    job = shared.submit(f"sh -c 'trap \"sleep 0.5; echo saved >saved2; exit\" TERM; echo $$ >child; {FOREVER}'; true")
    shared.number("child")
    shared.out("qdel", job)
    assert shared.finished(job)["Exit_status"] == 256 + signal.SIGTERM
    assert shared.text("saved2") == "saved\n"


def test_suspension_stops_every_process_and_a_suspended_job_can_be_deleted(shared):
    job = shared.submit("setsid sleep 1000 & echo $! >sleeper; wait")
    sleeper = psutil.Process(shared.number("sleeper"))
    shared.running(job)
    for word, status in (("suspend", "stopped"), ("resume", "sleeping"), ("suspend", "stopped")):
        shared.out("qsig", "-s", word, job)
        until(lambda: sleeper.status() == status)  # noqa: B023
    shared.out("qdel", job)
    assert shared.finished(job)["Exit_status"] == 256 + signal.SIGTERM
    assert not alive(sleeper.pid)


def test_a_rerun_adds_to_the_output(shared):
    job = shared.submit(f"echo run; test -e again && exit; touch again; {FOREVER}")
    until((shared.work / "again").exists)
    shared.out("qrerun", job)
    shared.finished(job)
    assert shared.text("out").split().count("run") == 2


@needs_users
def test_a_job_has_its_owners_ids_and_no_way_back(shared):
    nobody = pwd.getpwnam("nobody")
    (shared.work / "secret").write_text("root's")
    (shared.work / "planted").symlink_to("secret")
    as_nobody = ["setpriv", f"--reuid={nobody.pw_uid}", f"--regid={nobody.pw_gid}", "--clear-groups", "qsub"]
    for limits in ([], ["-l", "nice=1"]):
        options = ["-W", "block=true", "-d", shared.work, "-o", "ids", "-e", "planted", *limits]
        shared.out(*as_nobody, *options, stdin="cat /proc/$$/status; echo mine >&2")
        status = dict(line.split(":", 1) for line in shared.text("ids").splitlines())
        assert status["Uid"].split() == [str(nobody.pw_uid)] * 4
        assert status["Gid"].split() == [str(nobody.pw_gid)] * 4
        assert "0" not in status["Groups"].split()
        assert int(status["CapPrm"], 16) == 0
    assert shared.text("secret") == "root's"


@needs_users
def test_a_personal_cluster_needs_no_passwd_entry_and_reads_the_profile(new_node):
    os.chown(new_node.home.parent, 54321, 54321)
    new_node.prefix = ("setpriv", "--reuid=54321", "--regid=54321", "--clear-groups")
    new_node.env |= {"HOME": str(new_node.work), "SHELL": "/bin/bash"}
    (new_node.work / ".profile").write_text("export FROM=profile")
    new_node.start()
    assert new_node.perform("#!/bin/sh\necho $FROM $(id -u) $HOME")["out"].endswith(f"profile 54321 {new_node.work}\n")


def test_mock_jobs_last_for_their_walltime_and_run_nothing(node):
    real = node.submit(FOREVER)
    node.running(real)
    node.crash("mom")
    assert "real jobs are running" in node.run("pbs_mom", "-m").stderr
    node.revive("mom")
    node.out("qdel", real)
    node.finished(real)
    node.crash("mom")
    until(lambda: not node.keeper)
    node.out("pbs_mom", "-m")
    long = node.submit("touch ran", "-l", "walltime=1000")
    job = node.perform("touch ran", "-l", "walltime=1")
    assert (job["Exit_status"], job["resources_used"]["walltime"]) == (0, "00:00:01")
    node.running(long)
    node.out("qdel", long)
    assert node.finished(long)["Exit_status"] == 271
    assert not (node.work / "ran").exists()
