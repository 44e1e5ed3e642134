"""What is left of a run whose shepherd was killed, or lost its keeper."""

import json
import os
import signal
import time
from collections.abc import Callable
from typing import Any

from qyard.keeper.control import cgroups, processes
from qyard.keeper.control.flock import Flock
from qyard.keeper.plan import Outcome, Plan, outcome_of

# A shepherd that has lost its keeper leaves its last outcome in a file of its own name and this ending.
_WILL = ".will"
_NEVER_BEGUN = outcome_of("retry", "the keeper of its node was killed before the job began")


def write_will(folder: str, name: str, run: bytes, outcome: Outcome | None) -> None:
    path = os.path.join(folder, name + _WILL)
    with open(f"{path}.new", "w") as file:
        json.dump({run.decode(): outcome}, file)
    os.rename(file.name, path)


class Remains:
    def __init__(self, body: bytes, flock: Flock) -> None:
        """The body is the run's lines from the journal."""
        parts = (text.split(b" ", 2) for text in body.split(b"\t"))
        self._known: dict[bytes, Any] = {verb: json.loads(value) for verb, _, value in parts}
        self._shepherd: processes.Identity | None = self._known.get(b"shepherd")
        self._flock = flock
        self.plan: Plan = self._known[b"plan"]
        self.had_epilogue = b"vacated" in self._known

    def will(self, folder: str, impatient: Callable[[], bool]) -> Outcome | None:
        """Wait for the old shepherd to end its run, if it still lives, and give the outcome that it left."""
        if not (shepherd := self._shepherd):
            return _NEVER_BEGUN
        pause = 0.005
        while shepherd["boot"] == processes.BOOT and (process := processes.inspect(shepherd["pid"])):
            if process.start != shepherd["start"] or process.zombie:
                break
            try:
                os.kill(process.pid, signal.SIGKILL if impatient() else signal.SIGCONT)
            except ProcessLookupError:
                break
            self._flock.wait(bool, time.monotonic() + (pause := min(1.5 * pause, 1)))
        try:
            with open(os.path.join(folder, shepherd["name"] + _WILL)) as file:
                outcome: Outcome | None = json.load(file).get(self._flock.run.decode())
        except (OSError, ValueError):
            return None
        return outcome or _NEVER_BEGUN

    def kill_orphans(self) -> None:
        if not self._shepherd or self._shepherd["boot"] != processes.BOOT:
            return
        pause = 0.005
        while orphans := self._orphans(self._shepherd):
            processes.kill(orphans)
            self._flock.wait(bool, time.monotonic() + (pause := min(1.5 * pause, 2)))
        cgroups.remove(self._shepherd["cgroups"])

    def _orphans(self, shepherd: processes.Identity) -> list[processes.Process]:
        """Those in its cgroup, in its session or with its cookie, and all that descend from them."""
        everyone = [process for process in processes.everyone() if process.start >= shepherd["start"]]
        mark = f"PBS_JOBCOOKIE={self.plan['cookie']}".encode()
        pids = cgroups.members(shepherd["cgroups"][0]) if shepherd["cgroups"] else set()
        started = self._known.get(b"started") or self._known.get(b"held")
        if started and processes.start_of(started["session"]) == started["start"]:
            pids.update(process.pid for process in everyone if process.session == started["session"])
        pids.update(process.pid for process in everyone if processes.has_variable(process.pid, mark))
        pids.update(process.pid for process in processes.descendants(pids, everyone))
        return [process for process in everyone if process.pid in pids and not process.zombie]

    def outcome(self) -> Outcome:
        """The script's own, if its end was seen."""
        if b"exiting" in self._known:
            seen: Outcome = self._known[b"exiting"]
            return seen
        outcome = outcome_of("lost", "its node was restarted, or the process that watched it was killed")
        for verb in (b"started", b"usage"):
            outcome["used"] = self._known.get(verb, outcome)["used"]
        outcome["session"] = self._known.get(b"started", outcome)["session"]
        return outcome
