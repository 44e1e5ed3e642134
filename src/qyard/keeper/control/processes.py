"""Finds and signals processes through /proc."""

import os
import signal
from collections.abc import Iterable
from typing import NamedTuple, TypedDict

_TICK = os.sysconf("SC_CLK_TCK")
_PAGE = os.sysconf("SC_PAGE_SIZE")


def read(path: str) -> bytes:
    """Several times quicker than `open`, for the kernel's small files."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return b"".join(iter(lambda: os.read(descriptor, 16384), b""))
    finally:
        os.close(descriptor)


BOOT = read("/proc/sys/kernel/random/boot_id").decode().strip()


class Process(NamedTuple):
    pid: int
    zombie: bool
    parent: int
    group: int
    session: int
    # Its own and that of the children it has waited for.
    cpu_seconds: float
    start: int
    virtual: int
    resident: int


class Identity(TypedDict):
    """Names a shepherd beyond doubt, even after its pid has been used again."""

    boot: str
    pid: int
    start: int
    name: str
    cgroups: list[str]


def inspect(pid: int) -> Process | None:
    try:
        fields = read(f"/proc/{pid}/stat").rpartition(b")")[2].split()
    except OSError:
        return None
    if not fields:
        return None
    # A process whose first thread has ended looks dead while its other threads run.
    zombie = fields[0] == b"Z" and fields[17] == b"1"
    parent, group, session = map(int, fields[1:4])
    start, virtual, pages = map(int, fields[19:22])
    seconds = sum(map(int, fields[11:15])) / _TICK
    return Process(pid, zombie, parent, group, session, seconds, start, virtual, pages * _PAGE)


def start_of(pid: int) -> int:
    return process.start if (process := inspect(pid)) else 0


def identify(pid: int, name: str, cgroups: list[str]) -> Identity:
    return {"boot": BOOT, "pid": pid, "start": start_of(pid), "name": name, "cgroups": cgroups}


def inspect_all(pids: Iterable[int]) -> list[Process]:
    return [process for pid in pids if (process := inspect(pid))]


def everyone() -> list[Process]:
    return inspect_all(int(name) for name in os.listdir("/proc") if name.isdigit())


def descendants(ancestors: Iterable[int], among: list[Process]) -> list[Process]:
    children: dict[int, list[Process]] = {}
    for process in among:
        children.setdefault(process.parent, []).append(process)
    found = [child for pid in ancestors for child in children.pop(pid, ())]
    for process in found:
        found += children.pop(process.pid, ())
    return found


def proportional_size(process: Process) -> int:
    """Its resident bytes, with each shared page divided among those that share it. This is slow to find out."""
    try:
        return 1024 * int(read(f"/proc/{process.pid}/smaps_rollup").partition(b"\nPss:")[2].split()[0])
    except PermissionError:
        return process.resident
    except (OSError, IndexError):
        return 0


def has_variable(pid: int, assignment: bytes) -> bool:
    try:
        return assignment in read(f"/proc/{pid}/environ").split(b"\0")
    except OSError:
        return False


def send(members: list[Process], number: int, leader: int = 0) -> None:
    """Signal each once, the leader's group first. A whole group is signalled, as that misses no child being forked."""
    own = os.getpgrp()
    targets = dict.fromkeys(process.pid if process.group in (own, 0, 1) else -process.group for process in members)
    for target in sorted(targets, key=lambda target: target != -leader):
        try:
            os.kill(target, number)
        except (ProcessLookupError, PermissionError):
            pass


def kill(members: list[Process]) -> None:
    send(members, signal.SIGKILL)


def close_all_but(*kept: int) -> None:
    """For the child of a fork. The standard three stay open too."""
    first = 3
    for descriptor in sorted(kept):
        os.closerange(first, descriptor)
        first = descriptor + 1
    os.closerange(first, os.sysconf("SC_OPEN_MAX"))
