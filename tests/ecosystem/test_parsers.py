"""Programs that read what PBS prints or logs."""

import asyncio
import getpass
from datetime import datetime, timedelta

from support import until

USER = getpass.getuser()


def test_qtoolkit_submits_lists_and_cancels(site):
    from qtoolkit.core.data_objects import CancelStatus, QResources, QState
    from qtoolkit.io.pbs import PBSIO
    from qtoolkit.manager import QueueManager

    manager = QueueManager(PBSIO())
    wanted = QResources(queue_name="workq", job_name="relax", processes=3, time_limit=3600, account="physics")
    running, waiting = (manager.submit("sleep 600", wanted, site.work).job_id for _ in range(2))
    site.running(running)
    for jobs in (manager.get_jobs_list([running, waiting]), manager.get_jobs_list(user=USER)):
        assert [(job.job_id, job.state) for job in jobs] == [(running, QState.RUNNING), (waiting, QState.QUEUED)]
        for job in jobs:
            assert (job.name, job.info.partition, job.info.cpus, job.info.time_limit) == ("relax", "workq", 3, 3600)
    assert manager.cancel(waiting).status == CancelStatus.SUCCESSFUL
    assert manager.get_job(waiting) is None
    assert manager.get_job(f"99.{site.name}") is None


def test_aiida_submits_lists_and_kills(site):
    from aiida.common.datastructures import CodeRunMode
    from aiida.schedulers.datastructures import JobState, JobTemplate, JobTemplateCodeInfo
    from aiida.schedulers.plugins.pbspro import PbsproScheduler
    from aiida.transports.plugins.local import LocalTransport

    scheduler, template = PbsproScheduler(), JobTemplate()
    template.update(
        shebang="#!/bin/bash",
        job_name="aiida-17",
        rerunnable=False,
        import_sys_environment=True,
        sched_output_path="_scheduler-stdout.txt",
        sched_error_path="_scheduler-stderr.txt",
        queue_name="workq",
        max_wallclock_seconds=1800,
        max_memory_kb=512000,
        job_resource=scheduler.create_job_resource(num_machines=1, num_mpiprocs_per_machine=3, num_cores_per_machine=3),
        codes_info=[JobTemplateCodeInfo(cmdline_params=["sleep", "600"], use_double_quotes=[False, False])],
        codes_run_mode=CodeRunMode.SERIAL,
    )
    (site.work / "_aiidasubmit.sh").write_text(scheduler.get_submit_script(template))
    with LocalTransport(use_login_shell=False) as transport:
        scheduler.set_transport(transport)
        first, second = (scheduler.submit_job(str(site.work), "_aiidasubmit.sh") for _ in range(2))
        site.running(first)
        running, waiting = scheduler.get_jobs([first, second])
        assert (running.job_state, waiting.job_state) == (JobState.RUNNING, JobState.QUEUED)
        assert (running.title, running.job_owner, running.queue_name) == ("aiida-17", USER, "workq")
        assert (running.num_machines, running.num_mpiprocs, running.requested_wallclock_time) == (1, 3, 1800)
        assert [(host.name, host.num_cpus) for host in running.allocated_machines] == [(site.name, 3)]
        assert running.submission_time <= running.dispatch_time
        assert "ncpus" in waiting.annotation
        assert [job.job_id for job in scheduler.get_jobs(user=USER)] == [first, second]
        assert scheduler.kill_job(second) and scheduler.kill_job(first)
        until(lambda: not scheduler.get_jobs([first, second, f"99.{site.name}"]))
        details = scheduler.get_detailed_job_info(first)
        assert details["retval"] == 0 and f"Job: {first}" in details["stdout"]


def test_pbs_tui_shows_this_cluster(site):
    from pbs_tui.fetcher import PBSDataFetcher

    running, waiting = (site.qsub("-N", "wide", "-l", "ncpus=3,walltime=600", script="sleep 600") for _ in range(2))
    site.running(running)
    snapshot = asyncio.run(PBSDataFetcher().fetch_snapshot())
    assert (snapshot.source, snapshot.errors) == ("pbs", [])
    assert [(job.id, job.name, job.user, job.state, job.walltime) for job in snapshot.jobs] == [
        (running, "wide", USER, "R", "00:10:00"),
        (waiting, "wide", USER, "Q", "00:10:00"),
    ]
    assert snapshot.jobs[0].start_time and snapshot.jobs[0].exec_host == f"{site.name}/0*3"
    (node,), (queue,) = snapshot.nodes, snapshot.queues
    assert (node.name, node.resources_available["ncpus"], node.resources_assigned["ncpus"]) == (site.name, "4", "3")
    assert (queue.name, queue.enabled, queue.started, queue.total_jobs) == ("workq", True, True, 2)


def test_pbsparse_reads_every_record(site):
    from pbsparse import get_pbs_records

    failed = site.qsub("-N", "fails", "-l", "select=2:ncpus=2:mem=1gb,walltime=600", script="exit 3")
    awkward = site.qsub("-A", "two words; more", "-P", "a=b")
    array = site.qsub("-J", "1-2")
    deleted = site.qsub("-h")
    site.out("qdel", deleted)
    site.out(
        "pbs_rdel", site.out("pbs_rsub", "-R", f"{datetime.now() + timedelta(1):%m%d%H%M}", "-D", "600").split()[0]
    )
    until(lambda: site.read("server_priv/accounting").count(";E;") >= 5)
    days = sorted((site.home / "server_priv/accounting").iterdir())
    records = [record for day in days for record in get_pbs_records(str(day), process=True)]
    assert len(records) == len(site.read("server_priv/accounting").splitlines())
    ended = {record.id: record for record in records if record.type == "E"}
    assert ended.keys() == {failed, awkward, array, array.replace("[]", "[1]"), array.replace("[]", "[2]")}
    job = ended[failed]
    assert (job.user, job.jobname, job.queue, job.Exit_status, job.run_count) == (USER, "fails", "workq", "3", 1)
    assert [job.Resource_List[name] for name in ("ncpus", "nodect", "mem", "walltime")] == [4, 2, 2.0, 600]
    assert job.get_chunks() == [{"count": "2", "ncpus": 2, "mem": 1.0}]
    assert job.get_nodes() == [site.name] * 2
    assert job.ctime <= job.start <= job.end and job.resources_used["ncpus"] == 4
    assert [record.request_user for record in records if (record.id, record.type) == (deleted, "D")] == [USER]
