"""The events that a MoM runs."""

import os
import pwd
import signal

import pytest
from support import until

EVERY = "execjob_begin,execjob_prologue,execjob_launch,execjob_epilogue,execjob_end"


def nodes(cluster):
    return cluster.out("pbsnodes", "-av")


def test_a_jobs_hooks_run_in_order_and_edit_it(cluster, hook, notes):
    script = """
        j = e.job
        note(e.type, j.Job_Name, j.queue, j.Resource_List["ncpus"], j.Exit_status, j.in_ms_mom(), *e.vnode_list)
        assert e.vnode_list[pbs.get_local_nodename()].resources_assigned["ncpus"] == 1
        if e.type == pbs.EXECJOB_BEGIN:
            j.Variable_List["FIRST"] = "begin"
        if e.type == pbs.EXECJOB_LAUNCH:
            e.env["SECOND"] = e.env["FIRST"] + "-launch"
            e.env["GONE"] = None
        if e.type in (pbs.EXECJOB_PROLOGUE, pbs.EXECJOB_EPILOGUE):
            with open(j.stdout_file(), "a") as output:
                print("hook", file=output)
            j.resources_used["mem"] = pbs.size("3gb")
            j.resources_used["joules"] = (j.resources_used["joules"] and int(j.resources_used["joules"]) or 0) + 21
    """
    hook("h", EVERY, script)
    job = cluster.finished(cluster.qsub("-Nj", "-vGONE=1", script="echo $SECOND$GONE; exit 4"))
    events = [(64, None), (128, None), (2048, None), (256, 4), (512, 4)]
    assert notes() == [f"{event} j workq 1 {status} True {cluster.name}" for event, status in events]
    assert (cluster.work / "j.o0").read_text() == "hook\nbegin-launch\nhook\n"
    assert (job["Exit_status"], job["resources_used"]["mem"], str(job["resources_used"]["joules"])) == (4, "3gb", "42")
    assert "resources_used.joules=42" in cluster.read("server_priv/accounting")


def test_launch_may_wrap_a_command_or_a_script(cluster, hook):
    hook("h", "execjob_launch", "e.argv = ['env', 'WRAPPED=yes', e.progname, *e.argv[1:]]; e.progname = '/usr/bin/env'")
    for job_id in (cluster.qsub(script="echo $WRAPPED"), cluster.qsub("--", "/usr/bin/printenv", "WRAPPED")):
        assert cluster.finished(job_id)["Exit_status"] == 0
        assert (cluster.work / f"STDIN.o{job_id[0]}").read_text() == "yes\n"


@pytest.mark.parametrize(
    ("event", "code", "status", "runs", "scripts"),
    [
        ("begin", "e.job.delete(); e.reject('no')", -17, 1, 0),
        ("begin", "e.reject('no')", 0, 2, 1),
        ("prologue", "1 / 0", 0, 2, 1),
        ("prologue", "os.abort()", 0, 2, 1),
        ("begin", "__import__('time').sleep(100)", 0, 2, 1),
        ("launch", "e.reject('no')", -17, 1, 0),
        ("epilogue", "e.job.rerun()", 0, 2, 2),
        ("epilogue", "e.reject('no')", -19, 1, 1),
        ("epilogue", "1 / 0", 0, 1, 1),
        ("end", "e.reject('no')", 0, 1, 1),
    ],
)
def test_what_becomes_of_a_job_whose_hook_refuses_or_fails(cluster, hook, notes, event, code, status, runs, scripts):
    hook("h", f"execjob_{event}", f"if e.job.run_count == 1: {code}", "alarm=2")
    job = cluster.finished(cluster.qsub(script=f"echo ran >>{cluster.work}/notes"))
    assert (job["Exit_status"], job["run_count"], len(notes())) == (status, runs, scripts)
    assert ('File "h.PY", line 4' in cluster.read("mom_logs")) == (not code.startswith("e."))


def test_begin_may_hold_the_job_and_drain_the_node(cluster, hook):
    script = """
        e.job.Hold_Types = pbs.hold_types("s")
        e.job.rerun()
        node = e.vnode_list[pbs.get_local_nodename()]
        node.state, node.comment = pbs.ND_OFFLINE, "disk full"
        e.reject("unwell")
    """
    hook("h", "execjob_begin", script)
    cluster.wait_for(cluster.qsub(), job_state="H", Hold_Types="s", run_count=1, comment="unwell")
    assert "state = offline" in nodes(cluster) and "comment = disk full" in nodes(cluster)


def test_fail_action_offlines_the_node_until_a_startup_hook_succeeds(cluster, hook):
    hook("broken", "execjob_begin", "1 / 0", "fail_action=offline_vnodes")
    hook("check", "exechost_startup", "pass", "fail_action=clear_vnodes_upon_recovery")
    job_id = cluster.qsub()
    until(lambda: "offlined by hook 'broken' due to hook error" in nodes(cluster))
    cluster.wait_for(job_id, job_state="Q", run_count=1)
    cluster.qmgr("delete hook broken")
    os.kill(cluster.pid("mom"), signal.SIGHUP)
    assert cluster.finished(job_id)["Exit_status"] == 0 and "offlined" not in nodes(cluster)


def test_startup_makes_vnodes_and_resources(cluster, hook):
    script = """
        e.vnode_list[pbs.get_local_nodename()].resources_available["scratch"] = pbs.size("5gb")
        extra = e.vnode_list["extra"] = pbs.vnode("extra")
        extra.resources_available["ncpus"] = 64
        extra.sharing = pbs.ND_FORCE_EXCL
    """
    hook("h", "exechost_startup", script)
    cluster.crash("mom")
    cluster.revive("mom")
    until(lambda: "sharing = force_excl" in nodes(cluster))
    assert cluster.finished(cluster.qsub("-lselect=1:ncpus=64+1:scratch=1gb"))["Exit_status"] == 0


def test_periodic_sees_jobs_that_began_before_it(cluster, hook):
    kept, doomed = (cluster.qsub("-N", name, script="sleep 100") for name in ("kept", "doomed"))
    cluster.running(kept)
    script = f"""
        for job in e.job_list.values():
            job.resources_used["vmem"] = pbs.size("7gb")
            if job.Job_Name == "doomed":
                job.delete()
        if len(e.job_list) == 1:
            pbs.reboot("touch {cluster.work}/rebooted")
    """
    hook("h", "exechost_periodic", script, "freq=1")
    cluster.finished(doomed)
    until(lambda: cluster.job(kept)["resources_used"]["vmem"] == "7gb" and (cluster.work / "rebooted").exists())


def test_a_job_waits_at_its_hooks_for_a_mom_that_crashes(cluster, hook, notes):
    script = f"""
        note(e.type, e.job.Job_Name)
        while not os.path.exists("{cluster.work}/go"):
            __import__("time").sleep(0.01)
    """
    hook("h", "execjob_begin,execjob_end", script)
    job_id, deleted = cluster.qsub("-Nj", script=f"echo ran >>{cluster.work}/notes"), cluster.qsub("-Nd")
    until(lambda: len(notes()) == 2)
    cluster.out("qdel", deleted)
    cluster.crash("mom")
    (cluster.work / "go").touch()
    cluster.revive("mom")
    assert cluster.finished(job_id)["Exit_status"] == 0 and cluster.finished(deleted)["Exit_status"] != 0
    assert [note for note in notes() if not note.endswith("d")] == ["64 j", "64 j", "ran", "512 j"]


@pytest.mark.skipif(os.geteuid() != 0, reason="needs a second user")
def test_pbsuser_runs_as_the_jobs_user(cluster, hook):
    script = "e.job.delete(); e.reject('%d %s' % (os.geteuid(), open(os.environ['PBS_HOOK_CONFIG_FILE']).read()))"
    hook("h", "execjob_prologue", script, "user=pbsuser")
    cluster.out("qmgr", "-c", "import hook h application/x-config default -", stdin="config")
    cluster.finished(cluster.qsub("-u", pwd.getpwuid(1).pw_name))
    assert "execjob_prologue: 1 config" in cluster.read("mom_logs")
