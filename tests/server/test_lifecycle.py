"""Starting, stopping and killing a real cluster."""

import json
import os
import signal
import socket
import subprocess

import pytest
from support import PRIVILEGED, until

from qyard import frame
from qyard.home import SocketAddress


@pytest.mark.skipif(os.getuid() == 0 and not PRIVILEGED, reason="root needs a private /etc")
def test_plain_commands_find_a_personal_cluster(new_cluster, tmp_path):
    if os.getuid() == 0:
        # As root the pointer is the machine's, so it is made in a private /etc.
        prefix = ["unshare", "--mount", "sh", "-ec", 'cp -a /etc "$HOME"; mount --bind "$HOME/etc" /etc; sh -ec "$0"']
    else:
        prefix = ["sh", "-ec"]
    script = f"""unset PBS_CONF_FILE; qyard up --detach --home {new_cluster.home}
        qsub -W block=true -o out -- /bin/echo found; qyard status; qyard down"""
    printed = new_cluster.out(*prefix, script, env={"HOME": str(tmp_path)})
    assert (new_cluster.work / "out").read_text() == "found\n"
    assert "1 free" in printed and printed.endswith("qyard is down")


def test_a_second_up_is_refused(cluster):
    server = cluster.pid("server")
    again = cluster.run("qyard", "up", "--detach", "--home", cluster.home)
    assert again.returncode == 1 and "already running" in again.stderr
    assert "already running" in cluster.run("pbs_server").stderr
    assert cluster.pid("server") == server


def test_down_says_when_it_could_not_kill_the_jobs(cluster):
    job = cluster.qsub("-h")
    cluster.out("qyard", "down")
    done = cluster.run("qyard", "down", "--kill-jobs")
    assert done.returncode == 1 and "no job was deleted" in done.stderr
    cluster.up()
    assert cluster.job(job)["job_state"] == "H"


def test_up_in_the_foreground_stops_on_a_signal(new_cluster):
    command = ["qyard", "up", "--home", new_cluster.home]
    with subprocess.Popen(command, env=new_cluster.env, stdout=subprocess.PIPE, text=True) as up:
        assert up.stdout.readline().startswith("qyard is up")
        new_cluster.qsub("-W", "block=true")
        up.send_signal(signal.SIGINT)
        assert up.wait() == 0
    assert new_cluster.pid("server") is new_cluster.pid("mom") is None
    assert new_cluster.run("qyard", "status").returncode == 3


def test_a_home_may_be_deeper_than_a_socket_address_is_long(new_cluster):
    new_cluster.home = new_cluster.home / ("deep folder " * 12).strip()
    new_cluster.env["PBS_CONF_FILE"] = str(new_cluster.home / "pbs.conf")
    new_cluster.up()
    assert new_cluster.run("qsub", "-W", "block=true", stdin="exit 7").returncode == 7


def test_a_job_runs_on_through_down_and_up(cluster):
    job = cluster.qsub("-o", "out", script="until [ -e $PBS_O_WORKDIR/go ]; do sleep 0.05; done; echo ended; exit 3")
    cluster.running(job)
    assert "Jobs still running: 1" in cluster.out("qyard", "down")
    (cluster.work / "go").touch()
    cluster.up()
    assert (cluster.finished(job)["Exit_status"], cluster.job(job)["run_count"]) == (3, 1)
    assert (cluster.work / "out").read_text() == "ended\n"


def test_every_acknowledged_job_survives_kill_9_in_mid_flow(cluster):
    loop = ["sh", "-c", "while qsub -h -- /bin/true; do :; done"]
    with subprocess.Popen(loop, env=cluster.env, cwd=cluster.work, stdout=subprocess.PIPE, text=True) as submitting:
        acknowledged = [submitting.stdout.readline() for _ in range(10)]
        cluster.crash("server")
        cluster.revive("server")
        cluster.out("qdisable", "workq")
        acknowledged += submitting.stdout.readlines()
    assert cluster.out("qselect").split() == [job.strip() for job in acknowledged]
    assert cluster.read("server_priv/accounting").count(";Q;") == len(acknowledged)


@pytest.mark.parametrize("content", [b"", b"not a database" * 1000], ids=["emptied", "overwritten"])
def test_a_lost_store_is_never_taken_for_a_new_cluster(cluster, content):
    cluster.out("qyard", "down")
    (cluster.home / "server_priv/qyard.db").write_bytes(content)
    again = cluster.run("qyard", "up", "--detach")
    assert again.returncode == 1 and "qyard.db" in again.stderr and "Traceback" not in again.stderr
    assert cluster.pid("mom") is None


@pytest.mark.parametrize(
    "sent", [b"\xff" * 64, frame.encode(["submit", "9", "x"]), frame.encode(["nonsense", "0", "0"])]
)
def test_a_bad_frame_gets_an_error_and_harms_nobody(cluster, sent):
    with socket.socket(socket.AF_UNIX) as client, SocketAddress(str(cluster.home / "server.sock")) as address:
        client.connect(address)
        client.sendall(sent)
        assert frame.decode(client.recv(4096))[0][0] == "error"
    assert json.loads(cluster.out("qstat", "-Bf", "-F", "json"))["Server"]


def test_a_client_that_does_not_read_holds_up_nobody(cluster):
    cluster.qmgr("set server max_array_size = 1000000")
    cluster.qsub("-h", "-J", "1-1000000")
    with socket.socket(socket.AF_UNIX) as client, SocketAddress(str(cluster.home / "server.sock")) as address:
        client.connect(address)
        client.sendall(frame.encode(frame.join_request("status", [], {"subjobs": "1"}, [])))
        assert cluster.run("qsub", "-W", "block=true", stdin="exit 5").returncode == 5


def test_mail_goes_through_the_mailer(cluster):
    mailer = cluster.work / "mailer"
    mailer.write_text(f'#!/bin/sh\n{{ echo "$@"; cat; }} >{mailer}.new; mv {mailer}.new {mailer}.got\n')
    mailer.chmod(0o755)
    cluster.qmgr(f"set server mailer = {mailer}")
    job = cluster.qsub("-m", "e", "-M", "ann@example.org", "-N", "sim", script="exit 4")
    until(mailer.with_suffix(".got").exists)
    lines = mailer.with_suffix(".got").read_text().splitlines()
    assert lines[0] == "-f adm ann@example.org"
    assert {"To: ann@example.org", f"Subject: PBS JOB {job}", "Job Name:   sim", "Exit_status=4"} <= set(lines)
