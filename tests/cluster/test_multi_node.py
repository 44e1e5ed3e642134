"""Jobs on several hosts, each with a real MoM."""

import os
import signal
from pathlib import Path

import psutil
import pytest
from support import until
from support.terminal import Terminal

import pbs_ifl

BOTH = ("-l", "select=1:host=n1+1:host=n2:mem=100mb", "-joe")
# A task that says where it is, and then stays.
LINGER = "pbs_tmrsh n2 sh -c 'echo $$ $TMPDIR; exec sleep 1000'"


def output(site, job, lines=1):
    path = site.work / f"STDIN.o{job.partition('.')[0]}"
    return until(lambda: path.exists() and len(found := path.read_text().splitlines()) >= lines and found)


def linger(site, *options, then="wait"):
    job = site.head.qsub(*BOTH, *options, script=f"{LINGER} & {then}")
    pid, tmpdir = output(site, job)[0].split()
    return job, psutil.Process(int(pid)), Path(tmpdir)


def restart(host, part):
    host.crash(part)
    host.revive(part)


def test_tasks_run_on_every_host_and_their_usage_is_summed(site):
    burn = "import time\nwhile time.process_time() < 1.1: pass"
    script = f"cat $PBS_NODEFILE; pbsdsh -s sh -c 'echo $PBS_NODENUM $(cat $PBS_NODEFILE)'; pbsdsh python -c '{burn}'"
    job = site["login"].qsub(*BOTH, script=script)
    finished = site.head.finished(job)
    assert output(site, job) == ["n1", "n2", "0 n1 n2", "1 n1 n2"]
    assert finished["Exit_status"] == 0
    assert finished["resources_used"].items() >= {"cput": "00:00:02", "ncpus": 2}.items()


def test_signals_suspension_and_the_end_reach_the_sister(site):
    job, task, tmpdir = linger(site)
    assert tmpdir.is_dir()
    site.head.out("qsig", "-s", "suspend", job)
    until(lambda: task.status() == "stopped")
    site.head.out("qsig", "-s", "resume", job)
    until(lambda: task.status() == "sleeping")
    site.head.out("qdel", job)
    site.head.finished(job)
    assert not task.is_running() and not tmpdir.exists()
    job = site.head.qsub(
        *BOTH, script="trap '' USR1; pbsdsh -n 1 sh -c 'trap \"echo caught\" USR1; echo up; sleep 1000'"
    )
    output(site, job)
    site.head.out("qsig", "-s", "USR1", job)
    site.head.finished(job)
    assert "caught" in output(site, job)


def test_the_nodes_are_held_until_the_sister_is_clean(site):
    job, task, _ = linger(site, then=f"until [ -e {site.work}/end ]; do sleep .05; done")
    os.kill(keeper := site["n2"].pid("keeper"), signal.SIGSTOP)
    try:
        (site.work / "end").touch()
        site.head.wait_for(job, job_state="E")
        assert job in site.head.out("pbsnodes", "n2") and task.is_running()
    finally:
        os.kill(keeper, signal.SIGCONT)
    assert site.head.finished(job)["Exit_status"] == 0 and not task.is_running()


def test_a_task_and_its_output_outlast_restarts(site):
    count = f"i=0; until [ -e {site.work}/enough ]; do echo $((i += 1)); sleep .01; done; echo $i; exit 6"
    job = site.head.qsub(*BOTH, script=f"pbs_tmrsh n2 sh -c '{count}'")
    for host, part in (("svr", "server"), ("n2", "mom"), ("n1", "mom")):
        seen = len(output(site, job))
        restart(site[host], part)
        output(site, job, seen + 100)
    (site.work / "enough").touch()
    assert site.head.finished(job).items() >= {"Exit_status": 6, "run_count": 1}.items()
    *lines, last = output(site, job)
    assert lines == [str(number + 1) for number in range(int(last))]


@pytest.mark.parametrize("rerunnable", "yn")
def test_a_lost_sister_ends_the_run_everywhere(site, rerunnable):
    job, task, _ = linger(site, "-r", rerunnable)
    os.kill(site["n2"].pid("keeper"), signal.SIGKILL)
    if rerunnable == "y":
        site.head.wait_for(job, run_count=2, substate=42)
        site.head.out("qdel", job)
    finished = site.head.finished(job)
    assert rerunnable == "y" or (finished["Exit_status"] == -4 and "on n2" in finished["comment"])
    assert not task.is_running()


def test_memory_is_limited_on_a_sister(site):
    job = site.head.qsub(*BOTH, script="pbs_tmrsh n2 python -c 'import time; x = b\"x\" * (400 << 20); time.sleep(99)'")
    finished = site.head.finished(job)
    assert finished["Exit_status"] == -27 and "on n2: job killed: out of memory" in finished["comment"]


def test_hooks_run_on_the_sister_and_a_refusal_requeues(site):
    (site.work / "hook.py").write_text(f"""
import pbs
event, host = pbs.event(), pbs.get_local_nodename()
with open("{site.work}/hooked", "a") as file:
    print(event.job.run_count, event.type == pbs.EXECJOB_BEGIN, host, event.job.in_ms_mom(), file=file)
if event.type == pbs.EXECJOB_BEGIN and event.job.run_count == 1:
    event.reject("not yet")
""")
    site.head.qmgr(
        'create hook h event="execjob_begin,execjob_end"', "import hook h application/x-python default hook.py"
    )
    try:
        job = site.head.qsub(*BOTH, script="echo ran")
        assert site.head.finished(job)["run_count"] == 2
    finally:
        site.head.qmgr("delete hook h")
    assert output(site, job) == ["ran"]
    lines = (site.work / "hooked").read_text().splitlines()
    assert lines[:4] == ["1 True n2 False", "1 False n2 False", "2 True n2 False", "2 True n1 True"]
    assert sorted(lines[4:]) == ["2 False n1 True", "2 False n2 False"]
    assert "n2 could not join the job: not yet" in site.head.read("server_logs")


def test_a_released_host_is_cleaned_and_given_to_another_job(site, monkeypatch):
    script = f"until [ -e {site.work}/shed ]; do sleep .05; done; pbs_release_nodes n2; cat $PBS_NODEFILE; sleep 1000"
    job, task, tmpdir = linger(site, then=script)
    other = site.head.qsub("-l", "select=1:ncpus=4:host=n2")
    (site.work / "shed").touch()
    assert site.head.finished(other)["Exit_status"] == 0
    assert not task.is_running() and not tmpdir.exists()
    assert output(site, job, 2)[1:] == ["n1"]
    assert site.head.job(job)["exec_host"] == "n1/0"
    assert "not one of the job's hosts" in site["n1"].run("pbs_tmrsh", "n2", "true", env={"PBS_JOBID": job}).stderr
    site.head.out("qrerun", job)
    (site.work / "shed").unlink()
    site.head.wait_for(job, run_count=2, substate=42, exec_host="n1/0+n2/0")
    monkeypatch.setenv("PBS_CONF_FILE", site.head.env["PBS_CONF_FILE"])
    handle = pbs_ifl.pbs_connect(None)
    assert pbs_ifl.pbs_relnodesjob(handle, job, None, None) == 0
    pbs_ifl.pbs_disconnect(handle)
    assert site.head.job(job)["exec_host"] == "n1/0"
    site.head.out("qdel", job)


def test_a_terminal_on_the_login_host_outlasts_that_hosts_mom(site):
    with Terminal(site["login"], "qsub", "-I", "-S", "/bin/bash", *BOTH) as terminal:
        job = terminal.ready()
        restart(site["login"], "mom")
        assert terminal.ask("pbs_tmrsh n2 printenv PBS_NODENUM") == "1"
        terminal.process.kill()
        site.head.finished(job)


def test_a_mock_mom_can_be_a_sister_and_refuses_tasks(site):
    site.add("mock")["mock"].crash("mom")
    until(lambda: not site["mock"].pid("keeper"))
    site["mock"].out("pbs_mom", "-m")
    job = site.head.qsub("-l", "select=1:host=n1+1:host=mock", "-joe", script="pbs_tmrsh mock true")
    done = site.head.finished(job)
    assert (done["Exit_status"], done["resources_used"]["ncpus"]) == (255, 2)
    assert "is a mock" in output(site, job)[-1]
