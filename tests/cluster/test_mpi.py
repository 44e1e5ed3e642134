"""A real MPI program on hosts that have their own networks and no ssh."""

import shutil

import pytest
from support import until

# MPICH's ABI fixes these handles, so the program needs no compiler.
PROGRAM = """
import ctypes, glob, os, time
WORLD, INT, SUM = 0x44000000, 0x4C000405, 0x58000003
mpi, rank, total = ctypes.CDLL("libmpich.so.12", ctypes.RTLD_GLOBAL), ctypes.c_int(), ctypes.c_int()
mpi.MPI_Init(None, None)
mpi.MPI_Comm_rank(WORLD, ctypes.byref(rank))
mpi.MPI_Allreduce(ctypes.byref(rank), ctypes.byref(total), 1, INT, SUM, WORLD)
os.write(1, f"{rank.value} {os.uname().nodename} {os.getuid()} {total.value}\\n".encode())
# Over UCX's TCP, MPICH deadlocks if one rank finalizes while another is still in a call. So they first meet outside.
open(f"reduced.{os.environ['PBS_JOBID']}.{rank.value}", "w").close()
while len(glob.glob(f"reduced.{os.environ['PBS_JOBID']}.*")) < int(os.environ["PMI_SIZE"]):
    time.sleep(0.01)
mpi.MPI_Finalize()
"""
SPREAD = ("-l", "select=3:ncpus=2:mpiprocs=2", "-l", "place=scatter")


@pytest.mark.skipif(not shutil.which("mpiexec.mpich"), reason="needs Debian's mpich")
def test_mpiexec_runs_a_rank_for_each_line_of_the_node_file(network):
    (network.work / "sum.py").write_text(PROGRAM)
    # These hosts share a kernel, which would tempt UCX to share memory between them.
    script = "cd $PBS_O_WORKDIR; UCX_TLS=tcp,self mpiexec.mpich python sum.py >ranks && cp $PBS_NODEFILE nodes"
    done = network["login"].run("qsub", "-Wblock=true", "-joe", "-o", "mpi.out", *SPREAD, stdin=script, user="alice")
    assert done.returncode == 0, (network.work / "mpi.out").read_text()
    ranks = sorted((network.work / "ranks").read_text().splitlines())
    hosts = (network.work / "nodes").read_text().split()
    assert sorted(hosts) == ["n1", "n1", "n2", "n2", "n3", "n3"]
    assert ranks == [f"{rank} {host} 4001 15" for rank, host in enumerate(hosts)]


def test_only_the_jobs_user_on_the_jobs_hosts_starts_tasks(network):
    job = network["login"].qsub("-l", "select=1:host=n1+1:host=n2", script="sleep 1000", user="alice")
    network.head.running(job)

    def spawn(host, user):
        return network[host].run("pbs_tmrsh", "n1", "sh", "-c", "id -un; uname -n", user=user, env={"PBS_JOBID": job})

    assert spawn("n2", "alice").stdout == "alice\nn1\n"
    for host, user in (("n3", "alice"), ("login", "alice"), ("n2", "bob"), ("n2", None)):
        done = spawn(host, user)
        assert (done.returncode, done.stdout) == (255, "") and "Unauthorized" in done.stderr
    with network["n2"].start("setsid", "sleep", "1000", user="bob") as others:
        until(lambda: network["n2"].run("pgrep", "-s", others.pid, "sleep").returncode == 0)
        attached = network["n2"].run("pbs_attach", "-j", job, "-p", others.pid, user="alice")
        others.kill()
    assert "is not alice's alone" in attached.stderr
    network.head.out("qdel", job)
