"""A shepherd's hold on the world: its children, and the keeper's orders."""

import ctypes
import json
import os
import select
import signal
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from qyard.keeper.control import processes
from qyard.keeper.control.spawn import Program, spawn
from qyard.keeper.wire import Channel, line

_PR_SET_CHILD_SUBREAPER = 36
_prctl = ctypes.CDLL(None).prctl
FOREVER = float("inf")
_LONGEST_POLL_MS = 3_600_000
_LULL_MS = 100


class Flock:
    """Every process that descends from this one stays its descendant, however it tries to detach itself."""

    def __init__(self, keeper: Channel) -> None:
        _prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
        self._keeper = keeper
        self._inbox: deque[bytes] = deque()
        self._wakeup, waker = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
        self._poll = select.poll()
        self._poll.register(self._wakeup, select.POLLIN)
        self._poll.register(keeper.socket, select.POLLIN)
        self._keeper_alone = select.poll()
        self._keeper_alone.register(keeper.socket, select.POLLIN)
        self.forsaken = False
        self.childless = True
        self._watched: dict[int, Callable[[], object]] = {}
        self.begin(b"", lambda *_: None)

    def begin(self, run: bytes, obey: Callable[[bytes, Any], None]) -> None:
        self.run = run
        self._obey = obey
        # The exit status of each process of interest, or None while it lives.
        self.statuses: dict[int, int | None] = {}
        # Of the processes that have ended.
        self.cpu_seconds = 0.0
        self.largest = 0
        # Told of the end of each process of interest.
        self.reaped: Callable[[int, int], None] | None = None
        # Finds the job's processes that do not descend from this one.
        self.guests: Callable[[], list[processes.Process]] | None = None

    def next_line(self, lull: Callable[[], None]) -> bytes | None:
        """Between runs: wait for the keeper, and call `lull` if that takes a moment. None if it has gone."""
        if not self._inbox and not self.forsaken and not self._keeper_alone.poll(_LULL_MS):
            lull()
        while not self._inbox and not self.forsaken:
            self._receive()
        return self._inbox.popleft() if self._inbox else None

    def _receive(self) -> None:
        if (lines := self._keeper.receive()) is None:
            self.forsaken = True
            self._poll.unregister(self._keeper.socket)
            self._inbox.append(line(b"forsaken", self.run))
        else:
            self._inbox += lines

    def report(self, verb: bytes, body: object = None, flush: bool = True) -> None:
        self._keeper.send(line(verb, self.run, body))
        if flush:
            self._keeper.flush()

    def adopt(self, pid: int) -> int:
        self.statuses[pid] = None
        self.childless = False
        return pid

    def watch(self, descriptor: int, events: int, ready: Callable[[], object]) -> None:
        """While `wait` waits. With no events, stop watching it."""
        if events:
            self._poll.register(descriptor, events)
            self._watched[descriptor] = ready
        elif self._watched.pop(descriptor, None):
            self._poll.unregister(descriptor)

    def wait(self, done: Callable[[], object], deadline: float = FOREVER) -> bool:
        """Reap children and obey orders until the condition holds, or the monotonic clock passes the deadline."""
        while True:
            while self._inbox:
                verb, run, body = self._inbox.popleft().split(b" ", 2)
                if run == self.run:
                    self._obey(verb, json.loads(body))
            if done():
                return True
            if (left := deadline - time.monotonic()) <= 0:
                return False
            for descriptor, _ in self._poll.poll(min(1000 * left, _LONGEST_POLL_MS)):
                if descriptor == self._wakeup:
                    os.read(descriptor, 4096)
                    self._reap()
                elif descriptor == self._keeper.socket.fileno():
                    self._receive()
                elif ready := self._watched.get(descriptor):
                    ready()

    def _reap(self) -> None:
        try:
            while (ended := os.wait4(-1, os.WNOHANG))[0]:
                pid, status, usage = ended
                self.cpu_seconds += usage.ru_utime + usage.ru_stime
                self.largest = max(self.largest, usage.ru_maxrss * 1024)
                if self.statuses.get(pid, 0) is None:
                    code = os.waitstatus_to_exitcode(status)
                    self.statuses[pid] = code = code if code >= 0 else 256 - code
                    if self.reaped:
                        self.reaped(pid, code)
        except ChildProcessError:
            self.childless = True

    def complete(self, program: Program, interrupted: Callable[[], bool], seconds: float = FOREVER) -> int | None:
        """Run a program to its end and give its status, or None if it had to be killed."""
        pid = self.adopt(spawn(program))
        self.wait(lambda: self.statuses[pid] is not None or interrupted(), time.monotonic() + seconds)
        if (status := self.statuses[pid]) is None:
            os.killpg(pid, signal.SIGKILL)
            self.wait(lambda: self.statuses[pid] is not None)
        return status

    def members(self) -> list[processes.Process]:
        own = [] if self.childless else processes.descendants([os.getpid()], processes.everyone())
        return own + self.guests() if self.guests else own

    def cull(self) -> None:
        """Kill every descendant, and wait until none is left."""
        pause = 0.005
        while not self.childless:
            processes.kill(self.members())
            self.wait(lambda: self.childless, time.monotonic() + pause)
            pause = min(1.5 * pause, 2)
