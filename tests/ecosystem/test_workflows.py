"""Programs that run their work as PBS jobs."""

import getpass
import os
import re
import signal
import statistics
import subprocess
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

from support import BIN, until

STATUS_SCRIPT = re.search(r"```sh\n(#!.*?)```", (Path(__file__).parents[2] / "docs/clients.md").read_text(), re.S)[1]


def test_dask_computes_on_workers_that_are_jobs(site):
    from dask_jobqueue import PBSCluster
    from distributed import Client

    with (
        PBSCluster(
            cores=1,
            memory="1GB",
            queue="workq",
            account="physics",
            log_directory=str(site.work),
            scheduler_options={"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"},
            worker_extra_args=["--host 127.0.0.1", "--no-dashboard", "--dashboard-address 127.0.0.1:0"],
            nanny=False,
        ) as workers,
        Client(workers) as client,
    ):
        workers.scale(jobs=2)
        client.wait_for_workers(2, timeout=90)
        assert client.submit(sum, client.map(pow, range(100), [2] * 100)).result() == 328350
        jobs = site.out("qselect", "-s", "R", "-A", "physics").split()
        assert sorted(client.run(os.getenv, "PBS_JOBID").values()) == jobs
    for job in jobs:
        assert site.finished(job)["Resource_List"]["mem"] == "954mb"
        assert "Registered to" in (site.work / f"{job}.ER").read_text()


def test_parsl_runs_apps_in_a_block(site):
    import parsl
    from parsl.executors import HighThroughputExecutor
    from parsl.jobs.states import JobState
    from parsl.providers import PBSProProvider

    mean, getenv = parsl.python_app(statistics.mean), parsl.python_app(os.getenv)
    provider = PBSProProvider(queue="workq", cpus_per_node=2, worker_init=f"export PATH={BIN}:$PATH")
    executor = HighThroughputExecutor(address="127.0.0.1", max_workers_per_node=1, provider=provider)
    with parsl.load(parsl.Config([executor], usage_tracking=0, strategy_period=0.2, initialize_logging=False)):
        assert [future.result(90) for future in [mean([0, 2 * n]) for n in range(10)]] == list(range(10))
        job = site.out("qselect")
        assert getenv("PBS_JOBID").result(90) == job
        assert provider.status([job])[0].state == JobState.RUNNING
    assert site.finished(job)["Resource_List"]["ncpus"] == 2


def test_psij_sees_success_failure_and_cancellation(site, monkeypatch):
    from psij import Job, JobAttributes, JobExecutor, JobSpec, JobState, ResourceSpecV1
    from psij.executors.batch.pbs_base import PBSExecutorConfig

    config = PBSExecutorConfig(work_directory=site.work, queue_polling_interval=0.2, initial_queue_polling_delay=0)
    executor = JobExecutor.get_instance("pbs", config=config)

    def submit(script, **more):
        attributes = JobAttributes(duration=timedelta(minutes=10), queue_name="workq", account="physics")
        executor.submit(job := Job(JobSpec("/bin/sh", ["-c", script], attributes=attributes, **more)))
        return job

    resources = ResourceSpecV1(node_count=1, processes_per_node=2, memory=2**30)
    good = submit('wc -l <"$PBS_NODEFILE"', stdout_path=site.work / "ranks", resources=resources)
    bad, long = submit("exit 3"), submit("sleep 600")
    patience = timedelta(seconds=60)
    assert good.wait(patience).state == JobState.COMPLETED
    assert (site.work / "ranks").read_text() == "2\n"
    assert (bad.wait(patience).state, bad.status.exit_code) == (JobState.FAILED, 3)
    assert long.wait(patience, [JobState.ACTIVE]).state == JobState.ACTIVE
    monkeypatch.setattr(os, "getlogin", getpass.getuser)  # It needs a terminal.
    assert executor.list()[-1].startswith(long.native_id[:10])
    long.cancel()
    # As on OpenPBS: PSI/J calls a job cancelled only if it took SIGKILL to end it.
    assert long.wait(patience).state == JobState.FAILED
    assert site.finished(long.native_id)["Exit_status"] == 256 + signal.SIGTERM
    assert f"terminated by {getpass.getuser()}@" in long.status.message


@contextmanager
def snakemake(site, rules, *options):
    (site.work / "Snakefile").write_text(rules)
    (status := site.work / "pbs-status").write_text(STATUS_SCRIPT)
    status.chmod(0o755)
    submit = "qsub -V -N {rule} -j oe -l walltime=0:10:0,nodes=1:ppn={threads},mem=500mb"
    words = ["env", "--default-signal=INT", "snakemake", "--executor", "cluster-generic", "--jobs", "4", *options]
    for name, command in {"submit": submit, "status": status, "cancel": "qdel"}.items():
        words += [f"--cluster-generic-{name}-cmd", command]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as run:
        try:
            yield run
        finally:
            run.kill()


def test_snakemake_runs_a_workflow_and_notices_a_killed_job(site):
    rules = """
rule all:
    input: "total", "never"
rule part:
    output: "part"
    threads: 2
    shell: "echo $PBS_JOBNAME $NCPUS >{output}"
rule total:
    input: "part"
    output: "total"
    shell: "(cat {input}; echo $PBS_JOBNAME $NCPUS) >{output}"
rule killed:
    output: "never"
    shell: "qsig -s KILL $PBS_JOBID; sleep 600"
"""
    with snakemake(site, rules, "--keep-going", "--seconds-between-status-checks", "1") as run:
        said, _ = run.communicate()
    assert (run.returncode, set(re.findall(r"Error in rule (\w+)", said))) == (1, {"killed"}), said
    assert (site.work / "total").read_text() == "part 2\ntotal 1\n"
    assert site.job(site.out("qselect", "-x", "-N", "killed"))["Exit_status"] == 265


def test_snakemake_cancels_its_jobs_when_interrupted(site):
    rules = """
rule slow:
    output: "never"
    shell: "touch begun; sleep 600"
"""
    # Snakemake overlooks a job whose status it is checking just then, so checks are made rare.
    with snakemake(site, rules, "--seconds-between-status-checks", "600") as run:
        until((site.work / "begun").exists, 90)
        job = site.out("qselect")
        run.send_signal(signal.SIGINT)
        site.finished(job)
    assert f";D;{job};" in site.read("server_priv/accounting")
