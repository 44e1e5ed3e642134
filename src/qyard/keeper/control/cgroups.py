"""Gives each shepherd a cgroup for its jobs.

Names are random, and a lock on the folder shows that one is in use, so clusters on one host neither collide nor leave
any behind.
"""

import fcntl
import os
import time

from qyard.keeper.control import gpu_fence
from qyard.keeper.control.layouts import UNIFIED, Layout, possible_layouts
from qyard.keeper.control.processes import read

PREFIX = "qyard-"
# What earlier jobs may have left charged to a cgroup that is used again for a job with a memory limit.
_LEFTOVER_BYTES = 4 << 20


def find_layout() -> Layout:
    return next(filter(_usable, possible_layouts()), Layout(0, {}, {}))


def _usable(layout: Layout) -> bool:
    if not all(
        os.access(f"{folder}/cgroup.procs", os.W_OK) for folder in [*layout.parents.values(), *layout.homes.values()]
    ):
        return False
    try:
        Cgroup(layout, f"{PREFIX}{os.urandom(8).hex()}").remove()
    except OSError:
        return False
    return True


def sweep(layout: Layout) -> None:
    """Remove the empty cgroups whose shepherds were killed, whichever cluster they belonged to."""
    for parent in dict.fromkeys(layout.parents.values()):
        for folder in [f"{parent}/{name}" for name in os.listdir(parent) if name.startswith(PREFIX)]:
            try:
                lock = _lock(folder)
            except OSError:
                continue
            remove([folder])
            os.close(lock)


def _lock(folder: str) -> int:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        os.stat(folder)  # The last holder may have removed it.
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def _make_locked(folder: str) -> int:
    while True:
        try:
            os.mkdir(folder, 0o700)  # No user may take the lock first.
        except FileExistsError:
            pass
        try:
            lock = _lock(folder)
            os.fchmod(lock, 0o755)  # Runtimes read their limits here.
            return lock
        except (FileNotFoundError, BlockingIOError):
            time.sleep(0.001)  # Another cluster's sweep came in between.


def _subtree(folder: str) -> list[str]:
    """Deepest first. A job that may write to its cgroup can have made more."""
    try:
        alone = os.stat(folder).st_nlink == 2
    except FileNotFoundError:
        return []
    return [folder] if alone else [path for path, _, _ in os.walk(folder, topdown=False)]


def remove(folders: list[str]) -> None:
    for folder in reversed(folders):
        for path in _subtree(folder):
            try:
                os.rmdir(path)
            except OSError:
                pass  # It is in use, or another has just removed it.


def members(folder: str) -> set[int]:
    found: set[int] = set()
    for path in _subtree(folder):
        try:
            found.update(map(int, read(f"{path}/cgroup.procs").split()))
        except OSError:
            pass
    return found - {0, os.getpid()}


def _write(path: str, value: object) -> None:
    descriptor = os.open(path, os.O_WRONLY)
    try:
        os.write(descriptor, str(value).encode())
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None
    finally:
        os.close(descriptor)


def _table(path: str) -> dict[bytes, int]:
    words = read(path).split()
    return dict(zip(words[::2], map(int, words[1::2]), strict=True))


class Cgroup:
    """A job is born in it because its shepherd steps in first. For a short job without a memory limit the shepherd
    stays there, as moving a process can take longer than such a job does."""

    def __init__(self, layout: Layout, name: str) -> None:
        self._layout = layout
        self._v1 = layout.version == 1
        self._folders = layout.folders(name)
        self._path = {controller: f"{parent}/{name}" for controller, parent in layout.parents.items()}
        self.limits_memory = "memory" in self._path
        self._every_cpu = os.sched_getaffinity(0)
        self._inside = False
        self._create()

    def _create(self) -> None:
        self._memory: tuple[int | None, int | None] = (None, None)
        self._cpus: list[int] | None = None
        self._barred: list[int] = []
        self._filter: gpu_fence.Filter | None = None
        self._locks = [_make_locked(folder) for folder in self._folders]
        if self._v1 and "cpuset" in self._path:
            for name in ("mems", "cpus"):
                inherited = read(f"{self._layout.parents['cpuset']}/cpuset.effective_{name}").decode()
                _write(f"{self._path['cpuset']}/cpuset.{name}", inherited)

    def remove(self) -> None:
        self.leave()
        if self._filter:
            self.bar_gpus([])
        remove(self._folders)
        for lock in self._locks:
            os.close(lock)

    def _move(self, folders: list[str]) -> None:
        for folder in folders:
            _write(f"{folder}/{'tasks' if self._v1 else 'cgroup.procs'}", 0)

    def enter(self) -> None:
        if not self._inside:
            self._inside = True
            self._move(self._folders)
        if "cpuset" not in self._path:
            os.sched_setaffinity(0, self._cpus or self._every_cpu)

    def admit(self, pid: int) -> None:
        for folder in self._folders:
            _write(f"{folder}/cgroup.procs", pid)

    def leave(self) -> None:
        if self._inside:
            self._move(list(dict.fromkeys(self._layout.homes.values())))
            self._inside = False

    def pin(self, cpus: list[int] | None) -> None:
        cpus = [cpu for cpu in cpus or () if cpu in self._every_cpu] or None  # The MoM may be allowed others.
        if cpus == self._cpus:
            return
        if "cpuset" in self._path:
            _write(f"{self._path['cpuset']}/cpuset.cpus", ",".join(map(str, cpus or self._every_cpu)))
        else:
            for pid in self.members():
                try:
                    for thread in os.listdir(f"/proc/{pid}/task"):
                        os.sched_setaffinity(int(thread), cpus or self._every_cpu)
                except OSError:
                    pass  # It has just ended.
        self._cpus = cpus

    def bar_gpus(self, minors: list[int]) -> None:
        """These, in place of any that were barred before. Raises OSError, as it does for anyone but root."""
        if minors == self._barred:
            return
        if self._v1:
            if "devices" not in self._path:
                raise OSError("the keeper cannot use the devices controller")
            for verb, changed in (("allow", {*self._barred} - {*minors}), ("deny", {*minors} - {*self._barred})):
                for minor in changed:
                    _write(f"{self._path['devices']}/devices.{verb}", f"c {gpu_fence.MAJOR}:{minor} rwm")
        else:
            if self._filter:
                self._filter.lift()
            self._filter, self._barred = None, []
            self._filter = gpu_fence.Filter(self._locks[0], minors) if minors else None
        self._barred = minors

    def limit_memory(self, memory: int | None, with_swap: int | None) -> None:
        """Call this before `pin`, `bar_gpus` and `enter`: it may make the cgroup anew."""
        if not self.limits_memory:
            return
        folder = self._path["memory"]
        used = "memory.usage_in_bytes" if self._v1 else "memory.current"
        if memory is not None and int(read(f"{folder}/{used}")) > _LEFTOVER_BYTES:
            self.remove()
            self._create()
        if (memory, with_swap) == self._memory:
            return
        if self._v1:
            # The limit with swap may never be below the other, so it is lifted while that one changes.
            self._limit_swap("memory.memsw.limit_in_bytes", -1)
            _write(f"{folder}/memory.limit_in_bytes", memory or -1)
            self._limit_swap("memory.memsw.limit_in_bytes", with_swap or -1)
        else:
            _write(f"{folder}/memory.max", memory or "max")
            self._limit_swap("memory.swap.max", with_swap - memory if memory and with_swap else "max")
        self._memory = memory, with_swap

    def _limit_swap(self, name: str, value: object) -> None:
        try:
            _write(f"{self._path['memory']}/{name}", value)
        except FileNotFoundError:
            pass  # The kernel does not account for swap.

    def members(self) -> set[int]:
        return members(self._folders[0])

    def cpu_seconds(self) -> float:
        if not self._v1:
            return _table(f"{self._path[UNIFIED]}/cpu.stat")[b"usage_usec"] / 1e6
        return int(read(f"{self._path['cpuacct']}/cpuacct.usage")) / 1e9 if "cpuacct" in self._path else 0

    def memory(self) -> int:
        """The bytes in use, apart from cached files that no process has mapped."""
        stat = _table(f"{self._path['memory']}/memory.stat")
        anonymous, mapped = (b"total_rss", b"total_mapped_file") if self._v1 else (b"anon", b"file_mapped")
        return stat[anonymous] + max(stat[mapped], stat.get(b"total_shmem" if self._v1 else b"shmem", 0))

    def memory_kills(self) -> int:
        events = "memory.oom_control" if self._v1 else "memory.events"
        return _table(f"{self._path['memory']}/{events}").get(b"oom_kill", 0)
