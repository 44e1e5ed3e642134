"""A job's script while it runs: its signals, its limits and its reports."""

import signal
import time
from typing import Any

from qyard.keeper.control import processes
from qyard.keeper.control.flock import FOREVER, Flock
from qyard.keeper.control.meter import Meter
from qyard.keeper.plan import Fate, Outcome, Plan
from qyard.keeper.storage.streams import Streams

# A job that ends sooner is reported only once.
_STARTED_SECONDS = 0.03
# For what the script leaves running to finish by itself, as a `tee` of its output does.
_GRACE_SECONDS = 0.2
_GUEST_POLL_SECONDS = 0.05


class Script:
    def __init__(self, plan: Plan, outcome: Outcome, flock: Flock, meter: Meter, streams: Streams) -> None:
        self._plan = plan
        self._outcome = outcome
        self._pid = outcome["session"]
        self._flock = flock
        self._meter = meter
        self._streams = streams
        self._kill_at = FOREVER
        self._ending = self._disturbed = self._announced = False
        self._report_at = time.monotonic() + _STARTED_SECONDS
        meter.start()

    @property
    def ended(self) -> bool:
        return self._flock.statuses[self._pid] is not None

    def watch(self) -> None:
        """Until the script itself has ended."""
        meter = self._meter
        while True:
            self._disturbed = False
            deadline = min(self._report_at, meter.sample_at, self._kill_at if self._ending else meter.walltime_ends_at)
            self._flock.wait(lambda: self.ended or self._disturbed, deadline)
            if self.ended:
                break
            self._look()
        meter.run_clock(False)
        self._outcome["status"] = self._flock.statuses[self._pid] or 0
        if not self._ending and (excess := meter.memory_kill()):
            self._blame(*excess)

    def _look(self) -> None:
        now, meter = time.monotonic(), self._meter
        meter.step_out()
        meter.sample()
        if now >= self._report_at:
            self._report(now)
        if now >= self._kill_at:
            self._kill_at = now + 1
            self._signal(signal.SIGKILL)
        elif not self._ending and (excess := meter.excess()):
            self._blame(*excess)
            self.terminate(0 if excess[0] in ("mem", "vmem") else self._plan["kill_delay"], excess[0])

    def _report(self, now: float) -> None:
        used = self._meter.used()
        if self._announced:
            self._flock.report(b"usage", {"used": used})
        else:
            facts = {"session": self._pid, "start": processes.start_of(self._pid), "jobdir": self._outcome["jobdir"]}
            self._flock.report(b"started", facts | {"used": used})
            self._announced = True
        shortest, longest = self._plan["reports"]
        self._report_at = now + min(max(self._meter.walltime / 4, shortest), longest)

    def _blame(self, fate: Fate, text: str) -> None:
        self._outcome["fate"], self._outcome["note"] = fate, f"job killed: {text}"
        self._streams.tell(f"=>> PBS: job killed: {text}")

    def await_stragglers(self) -> None:
        """After a TERM, all of the job's processes have until the KILL, although the script has gone."""
        deadline = self._kill_at if self._ending else time.monotonic() + _GRACE_SECONDS
        self._flock.wait(lambda: self._flock.childless or self._kill_at < deadline, deadline)
        # Nothing tells of the end of a process that is not a descendant.
        while self._flock.guests and time.monotonic() < min(deadline, self._kill_at):
            if all(guest.zombie for guest in self._flock.guests()):
                break
            self._flock.wait(bool, time.monotonic() + _GUEST_POLL_SECONDS)
        processes.kill(self._meter.members())

    def _signal(self, number: int) -> None:
        processes.send(self._meter.members(), number, self._pid)

    def terminate(self, delay: float, fate: Fate) -> None:
        self._kill_at = min(self._kill_at, time.monotonic() + delay)
        self._disturbed = True
        if self._ending or self.ended:
            return
        self._ending = True
        self._outcome["fate"] = fate
        self._signal(signal.SIGKILL if fate == "lost" else signal.SIGTERM)
        self._signal(signal.SIGCONT)

    def obey(self, verb: bytes, order: Any) -> None:
        if self.ended:
            return
        self._disturbed = self._disturbed or verb != b"signal"
        if verb == b"signal":
            self._signal(order)
        elif verb == b"pause" and not self._ending:
            self._pause(order["paused"], order["cpus"])

    def _pause(self, paused: bool, cpus: list[int] | None) -> None:
        self._meter.run_clock(not paused)
        if paused:
            # Twice, for a process group that was made while the first round went on.
            self._signal(signal.SIGSTOP)
            self._signal(signal.SIGSTOP)
        else:
            self._meter.pin(cpus)
            self._signal(signal.SIGCONT)
