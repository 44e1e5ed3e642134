"""What this host has for jobs, as far as the MoM's own affinity and cgroups allow."""

import glob
import math
import os
from typing import NamedTuple

from qyard.keeper.control.layouts import UNIFIED, own_cgroups


class Cpu(NamedTuple):
    """These sort so that neighbours share as much as can be."""

    numa_node: int
    # The first hardware thread of its core.
    core: int
    number: int


def first_line(path: str) -> str:
    """Of a file that the kernel may lack."""
    try:
        with open(path) as file:
            return file.readline().strip()
    except OSError:
        return ""


def _numbers(text: str) -> list[int]:
    spans = [[int(end) for end in span.split("-")] for span in text.split(",") if span]
    return [number for span in spans for number in range(span[0], span[-1] + 1)]


def find_cpus(allowed: set[int], system: str = "/sys/devices/system") -> list[Cpu]:
    numa_nodes = {
        cpu: int(folder.rpartition("node")[2])
        for folder in glob.glob(f"{system}/node/node[0-9]*")
        for cpu in _numbers(first_line(f"{folder}/cpulist"))
    }
    cores = {cpu: _numbers(first_line(f"{system}/cpu/cpu{cpu}/topology/thread_siblings_list")) for cpu in allowed}
    return sorted(Cpu(numa_nodes.get(cpu, 0), min(cores[cpu], default=cpu), cpu) for cpu in allowed)


def describe(cpus: int) -> dict[str, str]:
    """The attributes of the host's own vnode."""
    own = own_cgroups()
    sizes = [first_line(f"{folder}/memory.max") for folder in own.get(UNIFIED, ())]
    sizes += [first_line(f"{folder}/memory.limit_in_bytes") for folder in own.get("memory", ())]
    memory = min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *map(int, filter(str.isdigit, sizes))])
    quotas = [first_line(f"{folder}/cpu.max").split() for folder in own.get(UNIFIED, ())]
    quotas += [[first_line(f"{at}/cpu.cfs_{part}_us") for part in ("quota", "period")] for at in own.get("cpu", ())]
    shares = [math.ceil(int(quota[0]) / int(quota[1])) for quota in quotas if quota and quota[0].isdigit()]
    return {
        "pcpus": str(cpus),
        "resources_available.arch": "linux",
        "resources_available.ncpus": str(min([cpus, *shares])),
        "resources_available.mem": f"{memory // 1024}kb",
    }
