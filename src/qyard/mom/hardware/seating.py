"""Which CPUs and GPUs each run has."""

from collections import Counter
from collections.abc import Iterable

from qyard.mom.hardware.gpus import Gpu
from qyard.mom.hardware.machine import Cpu


class Seating:
    def __init__(self, cpus: list[Cpu], gpus: list[Gpu]) -> None:
        self._cpus = cpus
        self._gpus = gpus
        self._taken: set[int] = set()
        self._working: Counter[str] = Counter()
        # A suspended run keeps its data on its GPUs, so those are the last to be given to another.
        self._resting: Counter[str] = Counter()

    def choose_gpus(self, count: int) -> list[str]:
        """The least used, and of those the ones on one NUMA node."""
        order = sorted(self._gpus, key=lambda gpu: (self._working[gpu.uuid], self._resting[gpu.uuid], gpu.numa_node))
        return [gpu.uuid for gpu in order[:count]]

    def choose_cpus(self, count: int, gpus: list[str]) -> list[int] | None:
        """As few NUMA nodes as will do, near the GPUs. None, for all CPUs, if too few are free."""
        if not 0 < count <= len(self._cpus) - len(self._taken):
            return None
        free: dict[int, list[Cpu]] = {}
        for cpu in self._cpus:
            if cpu.number not in self._taken:
                free.setdefault(cpu.numa_node, []).append(cpu)
        near = {gpu.numa_node for gpu in self._gpus if gpu.uuid in gpus}
        chosen: list[int] = []
        while need := count - len(chosen):
            # The fullest node that has room for the rest, or else the emptiest.
            best = min(free, key=lambda at: (at not in near, len(free[at]) < need, abs(len(free[at]) - need)))
            chosen += _whole_cores_first(free.pop(best), need)
        return sorted(chosen)

    def take(self, cpus: Iterable[int] | None, gpus: list[str], resting: bool) -> None:
        self._taken.update(() if resting else cpus or ())
        if gpus:
            (self._resting if resting else self._working).update(gpus)

    def give_back(self, cpus: Iterable[int] | None, gpus: list[str], resting: bool) -> None:
        self._taken.difference_update(() if resting else cpus or ())
        if gpus:
            (self._resting if resting else self._working).subtract(gpus)


def _whole_cores_first(free: list[Cpu], need: int) -> list[int]:
    threads = Counter(cpu.core for cpu in free)
    return [cpu.number for cpu in sorted(free, key=lambda cpu: -threads[cpu.core])[:need]]
