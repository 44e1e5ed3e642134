"""Real memory hogs and escaping daemons, under each kind of containment that this host can be made to have."""

import os
import re
import stat
import subprocess
import sys

import pytest
from support import until
from support.nodes import FOREVER, alive, cgroups_named_in, needs_root

from qyard.keeper.control import cgroups, layouts
from qyard.mom.hardware.gpus import Gpu
from qyard.mom.hardware.machine import Cpu, find_cpus
from qyard.mom.hardware.seating import Seating

HOG = f"{sys.executable} -c 'import time; held = b\"x\" * (%d << 20); time.sleep(%s)'\n"
# File systems to hide from the cluster, in a mount namespace of its own.
HIDDEN = {"all": "", "without v1": "cgroup", "none": "cgroup,cgroup2"}
NVML = """
from types import SimpleNamespace
class NVMLError(Exception): pass
def nvmlInit(): pass
def nvmlShutdown(): pass
def nvmlDeviceGetCount(): return 4
def nvmlDeviceGetHandleByIndex(index):
    if index == 3: raise NVMLError("GPU is lost")
    return index
def nvmlDeviceGetMinorNumber(handle): return 102 - handle
def nvmlDeviceGetUUID(handle): return f"GPU-{handle}"
def nvmlDeviceGetPciInfo(handle): return SimpleNamespace(busId=f"0000FFFF:0{handle}:00.0")
"""


@pytest.fixture(params=["all", pytest.param("without v1", marks=needs_root), pytest.param("none", marks=needs_root)])
def contained(request, new_node):
    if kinds := HIDDEN[request.param]:
        new_node.prefix = ("unshare", "--mount", "sh", "-c", f'umount -a -l -t {kinds}; exec "$@"', "-")
    new_node.start()
    new_node.prefix = ()
    if request.param == "none":
        assert new_node.containment == "process tree, with polled limits"
    return new_node


def test_memory_is_measured_and_limited_and_nothing_escapes(contained):
    job = contained.perform(HOG % (200, 60), "-l", "mem=60mb")
    assert job["Exit_status"] == -27
    assert "out of memory" in job["comment"]
    assert "=>> PBS: job killed: out of memory" in job["out"]

    job = contained.perform(HOG % (200, 0))
    assert job["Exit_status"] == 0
    assert 200 << 10 < int(job["resources_used"]["mem"].removesuffix("kb")) < 260 << 10
    assert contained.perform(HOG % (20, 0), "-l", "mem=100mb")["Exit_status"] == 0

    escape = "(env -i setsid sh -c 'trap \"\" TERM HUP; echo $$ >daemon; exec sleep 1000' &)"
    job = contained.perform(f"{escape}; until [ -s daemon ]; do sleep 0.02; done; cat /proc/self/cgroup")
    assert job["Exit_status"] == 0
    assert not alive(contained.number("daemon"))
    assert bool(cgroups_named_in(job["out"])) == contained.containment.startswith("cgroup")
    contained.down()
    assert not cgroups_named_in(job["out"])


@needs_root
def test_jobs_get_cpus_of_their_own_while_there_are_any(node):
    every = os.sched_getaffinity(0)
    node.qmgr(f"set node {node.name} resources_available.ncpus = {len(every) + 1}")
    first = node.running(node.submit(FOREVER))["session_id"]
    assert len(os.sched_getaffinity(first)) == 1
    node.crash("mom")
    node.revive("mom")
    show = f"{sys.executable} -c 'import os; print(*os.sched_getaffinity(0))'"
    rest = node.perform(show, "-l", f"ncpus={len(every) - 1 or 1}")["out"].splitlines()[-1]
    assert set(map(int, rest.split())) == (every - os.sched_getaffinity(first) or every)
    assert set(map(int, node.perform(show, "-l", f"ncpus={len(every)}")["out"].splitlines()[-1].split())) == every


@needs_root
def test_a_sweep_takes_only_cgroups_that_nobody_holds():
    layout = cgroups.find_layout()
    name = f"{cgroups.PREFIX}{os.urandom(8).hex()}"
    held = cgroups.Cgroup(layout, name)
    abandoned = layout.folders(f"{name}-abandoned")[-1]
    os.mkdir(abandoned)
    for controller, parent in layout.parents.items():  # Another cluster may share just one hierarchy.
        cgroups.sweep(layout._replace(parents={controller: parent}))
    assert all(map(os.path.exists, layout.folders(name)))
    assert not os.path.exists(abandoned)
    held.remove()


@pytest.mark.parametrize("swap", [True, False])
def test_version_2_limits_in_a_folder_that_stands_in_for_a_cgroup(tmp_path, swap):
    folder = tmp_path / "job"
    folder.mkdir()
    files = {"memory.current": "0", "memory.max": "", "cpuset.cpus": "", "memory.events": "oom 3\noom_kill 2\n"}
    files |= {"memory.stat": "anon 100\nfile 9000\nfile_mapped 20\nshmem 5\n"} | (
        {"memory.swap.max": ""} if swap else {}
    )
    for name, text in files.items():
        (folder / name).write_text(text)
    cgroup = cgroups.Cgroup(layouts.Layout(2, dict.fromkeys(["", "memory", "cpuset"], str(tmp_path)), {}), "job")
    cgroup.limit_memory(1000, 1500)
    cgroup.pin([cpu := max(os.sched_getaffinity(0)), 1 << 20])
    assert [(folder / name).read_text() for name in ("memory.max", "cpuset.cpus")] == ["1000", str(cpu)]
    assert not swap or (folder / "memory.swap.max").read_text() == "500"
    assert (cgroup.memory(), cgroup.memory_kills()) == (120, 2)
    cgroup.remove()


def test_the_topology_is_read_from_sysfs(tmp_path):
    files = {"node/node0/cpulist": "0,2", "node/node1/cpulist": "1,3-3"}
    files |= {f"cpu/cpu{cpu}/topology/thread_siblings_list": f"{cpu % 2},{cpu % 2 + 2}" for cpu in range(4)}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text + "\n")
    assert find_cpus({0, 1, 3}, str(tmp_path)) == [Cpu(0, 0, 0), Cpu(1, 1, 1), Cpu(1, 1, 3)]


def test_cpus_come_from_few_numa_nodes_in_whole_cores_near_the_gpus():
    seating = Seating(sorted(Cpu(cpu % 8 // 4, cpu % 8, cpu) for cpu in range(16)), [Gpu("far", 0), Gpu("near", 1)])
    assert seating.choose_cpus(2, ["near"]) == [4, 12]
    seating.take([0], [], resting=False)
    assert seating.choose_cpus(2, []) == [1, 9]
    assert seating.choose_cpus(8, []) == [4, 5, 6, 7, 12, 13, 14, 15]
    assert len(seating.choose_cpus(15, [])) == 15
    assert seating.choose_cpus(16, []) is None
    seating.take(None, ["far"], resting=True)
    assert seating.choose_gpus(1) == ["near"]


def with_gpus(node, nvml=NVML):
    (node.work / "pynvml.py").write_text(nvml)
    node.env |= {"PYTHONPATH": str(node.work), "CUDA_VISIBLE_DEVICES": "0,1,2,3"}
    node.start()
    return node


def device_files(folder):
    """No driver has these numbers. Gives a command that names the files which the cgroup would let it open."""
    for number in range(3):
        os.mknod(folder / f"gpu{number}", stat.S_IFCHR | 0o666, os.makedev(195, 102 - number))
    return f"cd {folder}; for gpu in gpu?; do LC_ALL=C cat $gpu 2>&1 | grep -q 'not permitted' || echo $gpu; done"


@needs_root
def test_a_job_can_open_only_its_own_gpus(new_node):
    node, opened = with_gpus(new_node), device_files(new_node.work)
    for count in (1, 0, 3, 2):
        out = node.perform(opened, "-l", f"select=1:ngpus={count}")["out"]
        assert re.findall(r"gpu\d", out) == ["gpu0", "gpu1", "gpu2"][:count]


@needs_root
def test_version_2_bars_gpus_too(tmp_path):
    home, opened = layouts.own_cgroups()[""][0], device_files(tmp_path)
    cgroup = cgroups.Cgroup(layouts.Layout(2, {"": home}, {"": home}), name := f"{cgroups.PREFIX}{os.urandom(8).hex()}")
    try:
        for barred, left in (([100, 102], "gpu1"), ([101], "gpu0 gpu2"), ([], "gpu0 gpu1 gpu2"), ([102], "gpu1 gpu2")):
            cgroup.bar_gpus(barred)
            script = f"echo 0 >{home}/{name}/cgroup.procs; : </dev/null && {opened}"
            assert subprocess.check_output(["sh", "-c", script], text=True).split() == left.split()
    finally:
        cgroup.remove()


def test_gpus_that_nvml_cannot_list_are_hidden_from_jobs(new_node):
    node = with_gpus(new_node, NVML + "def nvmlInit(): raise NVMLError('version mismatch')")
    node.logged("no GPU is offered to jobs: NVML says version mismatch")
    assert node.perform('echo "[${CUDA_VISIBLE_DEVICES-unset}]"')["out"].endswith("[]\n")


def test_pmem_limits_each_process_and_not_their_sum(node):
    hog = f"{sys.executable} -c 'import time; data = b\"x\" * (60 << 20); time.sleep(%s)'"
    assert node.perform(f"{hog % 1.5} & {hog % 1.5}; wait", "-l", "pmem=100mb")["Exit_status"] == 0
    killed = node.perform(hog % 30, "-l", "pmem=50mb")
    assert killed["Exit_status"] == -27 and "exceeded limit 51200kb" in killed["comment"]


@pytest.mark.parametrize(
    "definition",
    [
        ["create resource ngpus type=long, flag=nh"],
        ["create resource ngpus", "set resource ngpus type = long", "set resource ngpus flag = hn"],
    ],
)
def test_gpus_of_a_stand_in_nvml_are_shared_out_across_a_restart(new_node, definition):
    node = with_gpus(new_node)
    assert node.vnode(node.name)["ngpus"] == "3"
    node.logged("GPU 3 is not offered to jobs: NVML says GPU is lost")
    node.qmgr(*definition)
    node.submit(f"echo $CUDA_VISIBLE_DEVICES >first; {FOREVER}", "-l", "select=1:ngpus=2")
    assert until(lambda: node.text("first")) == "GPU-0,GPU-1\n"
    node.crash("mom")
    node.revive("mom")
    show = 'echo "[${CUDA_VISIBLE_DEVICES-unset}]"'
    assert node.perform(show, "-l", "select=1:ngpus=1")["out"].endswith("[GPU-2]\n")
    assert node.perform(show, "-v", "CUDA_VISIBLE_DEVICES=0")["out"].endswith("[]\n")


def test_vmem_limits_a_job_although_no_vnode_offers_any(node):
    assert node.perform("true", "-l", "vmem=1gb")["Exit_status"] == 0
    hog = f"{sys.executable} -c 'import time; data = bytearray(300 << 20); time.sleep(30)'"
    assert node.perform(hog, "-l", "vmem=100mb")["Exit_status"] == -26
