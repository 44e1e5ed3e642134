"""Sessions that began outside a job, as by ssh, and that pbs_attach has made part of it."""

import os
import time

from qyard.keeper.control import processes
from qyard.keeper.control.account import Account
from qyard.keeper.control.flock import Flock
from qyard.keeper.control.meter import Meter
from qyard.keeper.control.processes import Process


def _uid_of(pid: int) -> int | None:
    try:
        return int(processes.read(f"/proc/{pid}/status").partition(b"\nUid:")[2].split()[0])
    except (OSError, IndexError):
        return None


class Guests:
    def __init__(self, flock: Flock, meter: Meter, account: Account) -> None:
        self._flock = flock
        self._meter = meter
        self._account = account
        # When each one's leader started, which tells it from a later session with the same number.
        self._sessions: dict[int, int] = {}

    def admit(self, pid: int) -> None:
        """Raises ValueError or OSError."""
        if (process := processes.inspect(pid)) is None:
            raise ValueError(f"there is no process {pid}")
        everyone, session = processes.everyone(), process.session
        if any(one.pid == pid for one in processes.descendants([os.getpid()], everyone)):
            return
        members = [one for one in everyone if one.session == session]
        if session <= 1 or any(_uid_of(one.pid) not in (None, self._account.uid) for one in members):
            raise ValueError(f"the session of process {pid} is not {self._account.name}'s alone: -s starts a new one")
        if session in (os.getsid(0), os.getsid(os.getppid())):
            raise ValueError(f"process {pid} is part of the MoM")
        if any(self._in_another_job(one) for one in members):
            raise ValueError(f"process {pid} belongs to another job")
        self._sessions[session] = processes.start_of(session)
        self._flock.guests = self._members
        for member in members:
            self._meter.admit(member.pid)

    def _in_another_job(self, process: Process | None) -> bool:
        while process and process.parent != os.getppid():
            process = processes.inspect(process.parent)
        return process is not None

    def _members(self) -> list[Process]:
        self._sessions = {one: start for one, start in self._sessions.items() if processes.start_of(one) in (0, start)}
        found = [process for process in processes.everyone() if process.session in self._sessions]
        self._sessions = {process.session: self._sessions[process.session] for process in found}
        return [process for process in found if _uid_of(process.pid) == self._account.uid]

    def evict(self) -> None:
        pause = 0.005
        while self._flock.guests and (
            left := [one for one in self._members() + self._meter.members() if not one.zombie]
        ):
            processes.kill(left)
            self._flock.wait(bool, time.monotonic() + (pause := min(1.5 * pause, 2)))
