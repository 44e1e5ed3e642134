"""Pretends to run each job for its walltime, to try a server and its scheduler at scale."""

import asyncio
import os
import time
from collections.abc import Callable

from qyard.keeper import duplex
from qyard.model.messages import (
    RERUN,
    AboutRun,
    Amend,
    Discard,
    Done,
    Ended,
    Kill,
    Launch,
    Packet,
    Pause,
    Report,
    Signal,
    Started,
    Tell,
)
from qyard.model.values import duration_text, parse_duration

_TERMINATED = 271


class _Pretence:
    __slots__ = ("began", "ncpus", "paused_at", "report", "timer", "walltime")

    def __init__(self, launch: Launch) -> None:
        self.began = time.monotonic()
        self.paused_at: float | None = None
        # A sister's part lasts until it is told to end.
        self.walltime = None if launch.sister else parse_duration(launch.resources.get("walltime", "0"))
        self.ncpus = launch.resources.get("ncpus", "0")
        self.report: Started | Ended = Started(launch.job, launch.run, os.getpid(), "")
        self.timer: asyncio.Handle | None = None

    @property
    def elapsed(self) -> float:
        return (self.paused_at or time.monotonic()) - self.began

    def stop_timer(self) -> None:
        if self.timer:
            self.timer.cancel()


class MockRunner:
    trouble = ""

    def __init__(self, send: Callable[[Report], None]) -> None:
        self._send = send
        self._runs: dict[tuple[str, int], _Pretence] = {}

    def runs(self) -> dict[tuple[str, int], Report | None]:
        return {key: run.report for key, run in self._runs.items()}

    def obey(self, order: AboutRun) -> None:
        run = self._runs.get(key := (order.job, order.run))
        if isinstance(order, Launch):
            if run is None:
                run = self._runs[key] = _Pretence(order)
                self._wind(run)
            self._send(run.report)
        elif run and isinstance(order, Discard):
            self._runs.pop(key).stop_timer()
        elif run and isinstance(run.report, Started):
            self._steer(run, order)
        if isinstance(order, Signal | Pause | Tell | Packet) and order.ticket:
            self._send(Done(order.ticket))

    def _steer(self, run: _Pretence, order: AboutRun) -> None:
        if isinstance(order, Kill):
            self._end(run, RERUN if order.rerun else _TERMINATED)
        elif isinstance(order, Amend):
            run.walltime = parse_duration(order.resources.get("walltime", "0"))
            self._wind(run)
        elif isinstance(order, Pause):
            now = time.monotonic()
            run.began, run.paused_at = now - run.elapsed, now if order.paused else None
            self._wind(run)
        elif isinstance(order, Packet) and order.kind == duplex.OPEN:
            self._send(Packet(order.job, order.run, order.stream, duplex.REFUSED, data=b"its MoM is a mock"))

    def _wind(self, run: _Pretence) -> None:
        run.stop_timer()
        if run.paused_at is None and run.walltime is not None:
            run.timer = asyncio.get_running_loop().call_later(run.walltime - run.elapsed, self._end, run, 0)

    def _end(self, run: _Pretence, status: int) -> None:
        run.stop_timer()
        used = {"cput": duration_text(0), "ncpus": run.ncpus, "walltime": duration_text(round(run.elapsed))}
        run.report = Ended(run.report.job, run.report.run, status, used, os.getpid())
        self._send(run.report)
