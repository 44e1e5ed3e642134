"""pbsdsh, pbs_tmrsh, pbs_remsh and pbs_attach on a cluster of one host."""

import subprocess

import psutil
import pytest
from support import until

from qyard.client.connection import Connection
from qyard.client.streams import Attachment
from qyard.home import Home
from qyard.model.errors import PbsError


def run_job(cluster, script, *options):
    cluster.run("qsub", "-Wblock=true", "-joe", "-o", "out", *options, stdin=script)
    return (cluster.work / "out").read_text().splitlines()


def test_pbsdsh_runs_a_task_for_each_line_of_the_node_file(cluster):
    script = """
        pbsdsh -- sh -c 'echo all $PBS_VNODENUM $PBS_NODENUM $PBS_JOBID $GIVEN' | sort
        pbsdsh -s -c 4 printenv PBS_VNODENUM | xargs
        pbsdsh -n 2 sh -c 'echo oops >&2; exit 3'; echo status $?
        pbsdsh -n 0 /no/such/program
        pbsdsh -o -n 0 sh -c 'until [ -e $TMPDIR/go ]; do sleep .02; done; echo late' >$TMPDIR/late
        touch $TMPDIR/go; until grep late $TMPDIR/late; do sleep .02; done
        pbsdsh -c 3 seq 200000 | sort -n | uniq -c | awk '$1 == 3' | wc -l
    """
    assert run_job(cluster, script, "-l", "select=1:ncpus=3:mpiprocs=3", "-v", "GIVEN=x") == [
        *[f"all {line} 0 0.{cluster.name} x" for line in range(3)],
        "0 1 2 0",
        "oops",
        "pbsdsh: task 0x00000000 exit status 3",
        "status 0",
        "pbs_mom, exec of /no/such/program failed with error: No such file or directory",
        "pbsdsh: task 0x00000000 exit status 254",
        "late",
        "200000",
    ]


def test_pbs_tmrsh_takes_words_and_pbs_remsh_a_command_line(cluster):
    script = """
        here=$(cat $PBS_NODEFILE); export MINE=1; cd /
        pbs_tmrsh $here -n echo '$PWD;' -n
        pbs_tmrsh -l $USER $here A=b sh -c 'echo $A$MINE; exit 4'; echo $?
        pbs_remsh $here echo '$PWD $MINE;' 'kill $$'; echo $?
        pbs_tmrsh nowhere true; echo $?
        pbs_tmrsh $here -l somebody true 2>/dev/null; echo $?
        pbs_tmrsh $here sh -c '(sleep .2; echo after) & echo before' | cat
        pbs_tmrsh $here sh -c 'echo $$ >$TMPDIR/pid; exec sleep 1000' &
        until [ -s $TMPDIR/pid ]; do sleep .02; done; kill $!
        while kill -0 $(cat $TMPDIR/pid) 2>/dev/null; do sleep .02; done; echo hung up
    """
    refusal = "pbs_tmrsh: nowhere: it is not one of the job's hosts"
    lines = ["$PWD; -n", "b", "4", "/ 1", "143", refusal, "255", "255", "before", "after", "hung up"]
    assert run_job(cluster, script) == lines


def test_outside_a_running_job_they_refuse(cluster):
    assert cluster.run("pbsdsh", "true").stderr.startswith("pbsdsh: not executing under PBS\n")
    done = cluster.run("pbs_tmrsh", cluster.name, "true", env={"PBS_JOBID": cluster.qsub("-h")})
    assert done.returncode == 255 and "is not running" in done.stderr
    done = cluster.run("pbs_attach", "true")
    assert done.returncode == 1 and "has 0 jobs" in done.stderr
    done = cluster.run("pbs_release_nodes", "-j", "99", "-a")
    assert done.returncode == 153 and done.stderr.startswith("pbs_release_nodes: Unknown Job Id 99")


def test_an_attached_session_is_counted_suspended_and_ended_with_the_job(cluster):
    job = cluster.qsub(script="sleep 1000")
    cluster.running(job)
    burn = "import time\nwhile time.process_time() < 1.2: pass\nprint(flush=True); time.sleep(1000)"
    options = {"env": cluster.env, "stdout": subprocess.PIPE}
    with (
        subprocess.Popen(["pbs_attach", "-s", "python", "-c", burn], **options) as started,
        subprocess.Popen(["sleep", "1000"], start_new_session=True) as found,
    ):
        try:
            cluster.out("pbs_attach", "-j", job, "-p", found.pid)
            assert "no process" in cluster.run("pbs_attach", "-j", job, "-p", 2**22 + 1).stderr
            assert started.stdout.readline() == b"\n"
            cluster.out("qsig", "-s", "suspend", job)
            until(lambda: psutil.Process(found.pid).status() == "stopped")
        finally:
            cluster.out("qdel", job)
        assert (started.wait(30), found.wait(30)) == (143, -15)
    assert cluster.finished(job)["resources_used"]["cput"] >= "00:00:01"


def test_the_only_host_cannot_be_released(cluster):
    lines = run_job(cluster, "pbs_release_nodes -a && pbs_release_nodes $(cat $PBS_NODEFILE); echo $?")
    assert lines == [f"pbs_release_nodes: Can't free '{cluster.name}' since it's on a primary execution host", "162"]


def test_bad_packets_are_refused_and_harm_nothing(cluster):
    job = cluster.qsub(script="sleep 1000")
    cluster.running(job)
    connection = Connection(home=Home(cluster.env["PBS_CONF_FILE"]))
    opening = [cluster.name, "s", "1", "open", "0", "0"]
    for fields, data in (
        (["too", "few"], b""),
        ([cluster.name, "terminal", "1", "in", "1", "0"], b"true\n"),
        ([cluster.name, "s", "1", "in", "1", "0"], bytes(1 << 20)),
        (opening, b'{"command": 7}'),
        (opening, b"[" * 100_000),
    ):
        attachment = Attachment(connection, job, {})
        attachment.wait_for_server()
        attachment.send(fields, data)
        with pytest.raises(PbsError, match="not a packet"):
            until(attachment.turn)
    connection.close()
    assert cluster.out("pbs_tmrsh", cluster.name, "echo", "well", env={"PBS_JOBID": job}) == "well"
