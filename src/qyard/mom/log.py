"""The MoM's log, written once in each turn of the loop."""

import asyncio

from qyard.daemon.logbook import Logbook

ERROR, SYSTEM, JOB, DEBUG, DEBUG2, DEBUG3 = 0x1, 0x2, 0x8, 0x80, 0x100, 0x400
DEFAULT_EVENTS = 0x3FF


class Log(Logbook):
    def __init__(self, folder: str) -> None:
        super().__init__(folder, "pbs_mom", DEFAULT_EVENTS)
        self._loop: asyncio.AbstractEventLoop | None = None
        self._due = False

    def attach(self) -> None:
        self._loop = asyncio.get_running_loop()
        self.flush()

    def write(self, event: int, kind: str, name: str, text: str) -> None:
        super().write(event, kind, name, text)
        if self._loop and not self._due:
            self._due = True
            self._loop.call_soon(self.flush)

    def flush(self) -> None:
        self._due = False
        super().flush()

    def job(self, job: str, text: str, event: int = JOB) -> None:
        self.write(event, "Job", job, text)

    def mom(self, text: str, event: int = SYSTEM) -> None:
        self.write(event, "Svr", "pbs_mom", text)
