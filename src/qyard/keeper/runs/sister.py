"""The life of a job's part on a host that does not run its script. It holds tasks until it is told to end."""

import os

from qyard.keeper.control.spawn import Program
from qyard.keeper.runs.life import Life
from qyard.keeper.runs.script import Script


class _Vigil(Script):
    @property
    def ended(self) -> bool:
        return self._ending

    def watch(self) -> None:
        self._report_at = 0  # The script waits for this host's word.
        super().watch()
        # The script may have seen its task die, and ended the job, before the next sample.
        if not self._outcome["fate"] and (excess := self._meter.memory_kill()):
            self._blame(*excess)


class SisterLife(Life):
    def _start(self, program: Program) -> bool:
        self._prologue()
        self._meter.confine()
        self._meter.step_out()
        self._outcome["session"] = os.getpid()
        self._flock.statuses[os.getpid()] = 0
        return True

    def _make_script(self) -> Script:
        assert self._streams
        return _Vigil(self._plan, self._outcome, self._flock, self._meter, self._streams)
