import signal
import threading
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from support import until

from qyard.client import Client, Denied, InvalidRequest, JobState, NotFound, Size, Unreachable, WrongState

HOUR = timedelta(hours=1)


@pytest.fixture
def pbs(cluster, monkeypatch):
    monkeypatch.chdir(cluster.work)
    with Client(cluster.home / "pbs.conf") as client:
        yield client


def test_a_job_runs_and_reads_back_typed(pbs):
    script = "#PBS -N lost -A grant\necho $GREETING; exit 3"
    job = pbs.wait(pbs.submit(script=script, name="True", env={"GREETING": "a,b"}, mem=Size(64 << 20), walltime=HOUR))
    assert (job.state, job.exit_status, job.succeeded) == (JobState.FINISHED, 3, False)
    assert (job.name, job["Account_Name"], job["Rerunable"]) == ("True", "grant", True)
    assert job.requested.items() >= {"mem": Size("64mb"), "walltime": HOUR, "ncpus": 1}.items()
    assert job.submitted <= job.started <= datetime.now(UTC)
    assert job.hosts == [pbs.server().id]
    assert Path(job.output_path).read_text() == "a,b\n"


def test_arrays_and_dependencies(pbs):
    array = pbs.submit(command=["/bin/true"], array=range(0, 10, 4), hold=True)
    last = pbs.submit(command=["/bin/true"], depend={"afterok": [array]})
    assert pbs.job(array)["array_indices_submitted"] == "0-8:4"
    assert len(pbs.jobs(subjobs=True)) == 5
    pbs.release(array)
    assert pbs.wait(last).succeeded
    assert pbs.jobs() == []
    assert [job.id for job in pbs.jobs(states=[JobState.FINISHED])] == [array, last]


def test_control_of_a_running_job(pbs):
    job = pbs.submit(command=["/bin/sleep", "100"], ncpus=2)
    until(lambda: pbs.job(job)["substate"] == 42)
    (node,) = pbs.nodes()
    assert (node.jobs, node.assigned["ncpus"], node.available["mem"], node.states) == ([job], 2, 8 << 30, {"free"})
    assert pbs.queue("workq").counts["Running"] == 1
    with pytest.raises(TimeoutError):
        pbs.wait(job, timeout=0.1)
    with pytest.raises(WrongState):
        pbs.alter(job, ncpus=1)
    pbs.signal(job, signal.SIGKILL)
    assert pbs.wait(job).exit_status == 265


def test_refusals_are_typed_and_the_other_jobs_go_on(pbs):
    job = pbs.submit(script="true", hold=True)
    with pytest.raises(InvalidRequest, match="not a size"):
        pbs.alter(job, mem="lots")
    with pytest.raises(InvalidRequest, match="-r maybe"):
        pbs.submit(script="#PBS -r maybe")
    with pytest.raises(NotFound):
        pbs.job("workq")
    with pytest.raises(NotFound, match="99"):
        pbs.delete("99", job)
    assert pbs.wait(job).exit_status is None


def test_a_client_outlives_the_server(pbs, cluster):
    job = pbs.submit(script="true", hold=True)
    cluster.crash("server")
    with pytest.raises(Unreachable):
        pbs.jobs()
    cluster.revive("server")
    assert pbs.job(job).state is JobState.HELD
    cluster.crash("server")
    cluster.revive("server")
    assert pbs.job(job).state is JobState.HELD


def test_reservations(pbs):
    start = datetime.now(UTC).replace(microsecond=0) + HOUR
    first = pbs.reserve(start=start, duration=HOUR, name="course", select="1:ncpus=4")
    assert (first.state, first.name, first.end) == ("confirmed", "course", start + HOUR)
    pbs.reserve(start=start + 3 * HOUR, duration=HOUR)
    assert pbs.alter_reservation(first, end=start + 2 * HOUR).duration == 2 * HOUR
    with pytest.raises(Denied):
        pbs.alter_reservation(first, duration=4 * HOUR)
    pbs.delete_reservation(*pbs.reservations())
    assert pbs.reservations() == []


def test_a_wait_for_a_subjob_ends_when_that_alone_is_deleted(pbs, cluster):
    subjob = pbs.submit(script="true", array=range(1, 4), hold=True).replace("[]", "[2]")
    deleting = threading.Timer(0.2, cluster.out, ["qdel", subjob])
    deleting.start()
    assert pbs.wait(subjob, timeout=20).state == JobState.EXPIRED
    deleting.join()
