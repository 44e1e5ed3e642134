"""A full disk, a shortage of descriptors, and clients that misbehave."""

import re
import resource
import signal
import socket
import subprocess
import time
from contextlib import ExitStack

import pytest
from support import until
from support.faulty import faulty_server
from support.nodes import needs_root

from qyard import frame
from qyard.home import SocketAddress


@pytest.fixture
def small_disk(new_cluster):
    """Mounts a small file system on a folder of the home, and gives a function that fills it."""
    mounted = []

    def mount(folder):
        (path := new_cluster.home / folder).mkdir(parents=True)
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m,mode=755", "tmpfs", path], check=True)
        mounted.append(path)

        def fill():
            assert subprocess.run(f"cat /dev/zero >>{path}/.ballast", shell=True, capture_output=True).returncode
            return path / ".ballast"

        return fill

    yield mount
    new_cluster.down()
    for path in mounted:
        subprocess.run(["umount", "--lazy", path], check=True)


def connect(cluster):
    client = socket.socket(socket.AF_UNIX)
    with SocketAddress(str(cluster.home / "server.sock")) as address:
        client.connect(address)
    return client


def ends(cluster):
    return sorted(line.split(";")[2] for line in cluster.read("server_priv/accounting").splitlines() if ";E;" in line)


@needs_root
def test_a_full_disk_under_the_store_refuses_changes_and_loses_nothing(new_cluster, small_disk):
    cluster, fill = new_cluster, small_disk("server_priv")
    cluster.up()
    running = cluster.qsub(script="until [ -e $PBS_O_WORKDIR/go ]; do sleep 0.05; done; exit 6")
    cluster.running(running)
    server, ballast = cluster.pid("server"), fill()
    acknowledged = [running]
    while (done := cluster.run("qsub", "-h", stdin="#" * 100_000 + str(len(acknowledged)))).returncode == 0:
        acknowledged.append(done.stdout.strip())
    assert "could not write its store" in done.stderr
    (cluster.work / "go").touch()
    # Whatever filled the disk goes on, and takes any room that the server gives up.
    until(lambda: fill() and cluster.read("server_logs").count("Recovering from the store") > 2)
    assert until(lambda: cluster.run("qselect").stdout).split() == acknowledged
    ballast.unlink()
    until(lambda: "Exit_status = 6" in cluster.run("qstat", "-xf", running).stdout)
    assert cluster.out("qselect", "-x").split() == acknowledged
    assert ends(cluster) == [running] and cluster.pid("server") == server


@needs_root
def test_a_start_on_a_full_disk_asks_for_room_and_not_for_a_backup(new_cluster, small_disk):
    cluster, fill = new_cluster, small_disk("server_priv")
    cluster.up()
    held = cluster.qsub("-h")
    cluster.out("qyard", "down")
    ballast = fill()
    said = cluster.run("qyard", "up", "--detach").stderr
    assert "make room" in said and "restore" not in said
    ballast.unlink()
    cluster.up()
    assert cluster.out("qselect") == held


@needs_root
@pytest.mark.parametrize("folder", ["server_logs", "mom_logs", "server_priv/accounting"])
def test_a_full_disk_under_a_log_stops_no_job_and_drops_no_record(new_cluster, small_disk, folder):
    cluster, fill = new_cluster, small_disk(folder)
    cluster.up()
    ballast = fill()
    array = cluster.qsub("-J", "1-30", "-W", "block=true", "--", "/bin/true")
    ballast.unlink()
    expected = sorted([array, *(array.replace("[]", f"[{n}]") for n in range(1, 31))])
    until(lambda: ends(cluster) == expected)


@needs_root
def test_a_log_line_that_was_cut_short_does_not_spoil_the_next(new_cluster, small_disk):
    cluster, fill = new_cluster, small_disk("server_logs")
    cluster.up()
    ballast = fill()
    cluster.qsub("-J", "1-50", "-W", "block=true", "--", "/bin/true")
    ballast.unlink()
    job = cluster.qsub("-h")
    until(lambda: f";{job};" in cluster.read("server_logs"))
    assert not re.search(r".\d\d/\d\d/\d{4} \d\d:", cluster.read("server_logs"))


def test_listings_are_answered_while_a_timer_keeps_meeting_a_full_disk(cluster):
    with faulty_server(cluster):
        later = cluster.qsub("-a", time.strftime("%Y%m%d%H%M.%S", time.localtime(due := time.time() + 6)))
        (cluster.work / "full").touch()
        until(lambda: time.time() > due + 1)
        assert until(lambda: cluster.run("timeout", "10", "qselect", "-x").stdout).split() == [later]


def test_a_stop_is_not_forgotten_while_the_server_recovers(cluster):
    with faulty_server(cluster) as server:
        (cluster.work / "full").touch()
        assert cluster.run("qsub", "-h", stdin="true").returncode
        server.send_signal(signal.SIGTERM)
        server.wait(30)


def test_running_out_of_descriptors_passes_when_the_clients_go(cluster):
    server = cluster.pid("server")
    resource.prlimit(server, resource.RLIMIT_NOFILE, (100, 100))
    held = cluster.qsub("-h")
    with ExitStack() as stack:
        first, *_ = [stack.enter_context(connect(cluster)) for _ in range(150)]
        first.sendall(frame.encode(frame.join_request("release", [held], {}, [])))
        assert frame.decode(first.recv(4096))[0] == ["ok"]
    until(lambda: cluster.run("qstat", "-B").returncode == 0)
    assert cluster.finished(held)["Exit_status"] == 0
    until(lambda: ends(cluster) == [held])
    assert cluster.pid("server") == server


def test_a_client_that_floods_or_vanishes_holds_up_nobody(cluster):
    cluster.qsub("-h", "-J", "1-10000")
    request = frame.encode(frame.join_request("status", [], {"subjobs": "1"}, []))
    with connect(cluster) as flooding, connect(cluster) as stalling:
        flooding.setblocking(False)
        with pytest.raises(BlockingIOError):
            for _ in range(10_000):
                flooding.send(request * 1000)
        stalling.sendall(request[:5])
        with connect(cluster) as vanishing:
            vanishing.sendall(request)
            assert vanishing.recv(10)
        assert cluster.run("qsub", "-W", "block=true", stdin="exit 5").returncode == 5
    assert "Traceback" not in cluster.read("server_logs")
