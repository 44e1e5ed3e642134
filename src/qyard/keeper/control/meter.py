"""Confines a job, measures what it uses and says when that is too much."""

import resource
import time

from qyard.keeper.control import processes
from qyard.keeper.control.cgroups import Cgroup
from qyard.keeper.control.flock import FOREVER, Flock
from qyard.keeper.plan import Fate, Plan, cause

# Under less than this a login shell could not start.
_LEAST_MEMORY = 16 << 20
_SAMPLE_SECONDS = 1.0
# The most of its time that a shepherd spends on samples, which are dear where it must look at every process.
_SAMPLING_SHARE = 0.002


def _duration(seconds: float) -> str:
    minutes, second = divmod(int(seconds), 60)
    return f"{minutes // 60:02}:{minutes % 60:02}:{second:02}"


def _kb(size: int) -> str:
    return f"{-(-size // 1024)}kb"


class Meter:
    def __init__(self, plan: Plan, flock: Flock, cgroup: Cgroup | None) -> None:
        self.limits = plan["limits"]
        self.sample_at = FOREVER
        self._plan = plan
        self._flock = flock
        self._cgroup = cgroup
        # The cgroup, if it counts memory.
        self._memory_cgroup = cgroup if cgroup and cgroup.limits_memory else None
        self._capped = bool(self._memory_cgroup and ("mem" in self.limits or "vmem" in self.limits))
        self._cpu_before = self._cpu = self._elapsed = 0.0
        self._kills_before = self._memory = self._virtual = self._largest = 0
        self._since: float | None = None

    def confine(self) -> None:
        """Put this process where the job is to be born."""
        if not (cgroup := self._cgroup):
            return
        sizes = [max(self.limits[name], _LEAST_MEMORY) for name in ("mem", "vmem") if self.limits.get(name)]
        sizes = [size for size in sizes if size < 2**62]
        cgroup.limit_memory(min(sizes, default=None), sizes[-1] if sizes else None)
        cgroup.pin(self._plan["cpus"])
        try:
            cgroup.bar_gpus(self._plan.get("barred", []))
        except OSError as error:
            self._flock.report(b"log", f"only CUDA_VISIBLE_DEVICES keeps it from other GPUs: {cause(error)}")
        self._kills_before = cgroup.memory_kills() if self._capped else 0
        cgroup.enter()
        self._cpu_before = cgroup.cpu_seconds()

    def born(self) -> None:
        if self._capped:
            self.step_out()  # or the kernel might kill the shepherd for the job's greed

    def step_in(self) -> None:
        """For one more of the job's processes to be born."""
        if self._cgroup:
            self._cgroup.enter()

    def admit(self, pid: int) -> None:
        if self._cgroup:
            self._cgroup.admit(pid)

    def step_out(self) -> None:
        if self._cgroup:
            self._cgroup.leave()

    def pin(self, cpus: list[int] | None) -> None:
        if self._cgroup:
            self._cgroup.pin(cpus)

    def amend(self, times: dict[str, int | None]) -> None:
        """Change the limits on time. None lifts one."""
        self.limits = {name: value for name, value in (self.limits | times).items() if value is not None}

    def start(self) -> None:
        self._flock.cpu_seconds, self._flock.largest = 0.0, 0
        self.run_clock(True)

    def run_clock(self, running: bool) -> None:
        self._elapsed = self.walltime
        self._since = time.monotonic() if running else None

    @property
    def walltime(self) -> float:
        return self._elapsed + (0 if self._since is None else time.monotonic() - self._since)

    @property
    def walltime_ends_at(self) -> float:
        """When the whole seconds used will be more than the limit."""
        if self._since is None or "walltime" not in self.limits:
            return FOREVER
        return self._since + self.limits["walltime"] + 1 - self._elapsed

    def members(self) -> list[processes.Process]:
        return processes.inspect_all(self._cgroup.members()) if self._cgroup else self._flock.members()

    def sample(self) -> None:
        began = time.process_time()
        members = self.members()
        self._count_cpu(sum(process.cpu_seconds for process in members))
        self._virtual = max(self._virtual, sum(process.virtual for process in members))
        self._largest = max((process.resident for process in members), default=0)
        if self._memory_cgroup:
            self._memory = max(self._memory, self._memory_cgroup.memory())
        elif (resident := sum(process.resident for process in members)) > self._memory:
            shared = len(members) > 1
            self._memory = max(self._memory, sum(map(processes.proportional_size, members)) if shared else resident)
        self.sample_at = time.monotonic() + max(
            _SAMPLE_SECONDS, min((time.process_time() - began) / _SAMPLING_SHARE, 10)
        )

    def _count_cpu(self, living: float) -> None:
        counted = self._cgroup.cpu_seconds() - self._cpu_before if self._cgroup else 0
        self._cpu = max(self._cpu, self._flock.cpu_seconds + living, counted)

    def stop(self) -> None:
        """Take the last reading, when no process is left."""
        self._count_cpu(0)
        # A child's high-water mark starts at its parent's, so only a higher one says anything.
        if self._flock.largest > 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss:
            self._memory = max(self._memory, self._flock.largest)

    def memory_kill(self) -> tuple[Fate, str] | None:
        if not (self._capped and self._cgroup and self._cgroup.memory_kills() > self._kills_before):
            return None
        name: Fate = "mem" if self.limits.get("mem") else "vmem"
        self._memory = max(self._memory, self.limits.get(name, 0))
        return name, f"out of memory: it needed more than its {name} limit of {_kb(self.limits.get(name, 0))}"

    def excess(self) -> tuple[Fate, str] | None:
        limits = self.limits
        if (walltime := int(self.walltime)) > limits.get("walltime", FOREVER):
            return "walltime", f"walltime {walltime} exceeded limit {limits['walltime']}"
        if int(self._cpu) > limits.get("cput", FOREVER):
            return "cput", f"cput {int(self._cpu)} exceeded limit {limits['cput']}"
        # Linux ignores the rlimit that stands for this.
        if self._largest > max(limits.get("pmem") or FOREVER, _LEAST_MEMORY):
            return "mem", f"pmem {_kb(self._largest)} exceeded limit {_kb(limits['pmem'])}"
        if self._memory_cgroup:
            return self.memory_kill()
        sizes: dict[Fate, int] = {"mem": self._memory, "vmem": self._virtual}
        for name, size in sizes.items():
            if size > max(limits.get(name) or FOREVER, _LEAST_MEMORY):
                return name, f"out of memory: {name} {_kb(size)} exceeded limit {_kb(limits[name])}"
        return None

    def used(self) -> dict[str, str]:
        walltime = self.walltime
        return {
            "cpupercent": str(round(100 * self._cpu / max(walltime, 1))),
            "cput": _duration(self._cpu),
            "mem": _kb(self._memory),
            "ncpus": str(self._plan["ncpus"]),
            "vmem": _kb(max(self._virtual, self._memory)),
            "walltime": _duration(walltime),
        }
