"""The life of an interactive job, whose standard streams are those of its qsub."""

import json
import os
import shlex
import signal
import termios
import time
from functools import cached_property

from qyard.keeper import duplex
from qyard.keeper.control.command import for_terminal
from qyard.keeper.control.spawn import Program
from qyard.keeper.plan import Outcome, Payload
from qyard.keeper.remote.conduit import Conduit, Opening, Packet, give
from qyard.keeper.runs.life import Life
from qyard.keeper.runs.script import Script
from qyard.keeper.storage.files import Files
from qyard.keeper.storage.streams import Streams

_CALL_SECONDS = 1
# How long the nodes are held for a qsub that has yet to acknowledge the last output, and how long after a kill.
_LINGER_SECONDS = 60
_KILLED_LINGER_SECONDS = 2
_IUTF8 = 0o40000


class _Console(Streams):
    """A terminal if qsub has one, or else three pipes."""

    def __init__(self, files: Files, conduit: Conduit) -> None:
        super().__init__(files)
        self._conduit = conduit
        # The job's ends of input, output and error.
        self.ends: list[int] = []
        self.terminal = False

    @property
    def output(self) -> int:
        return self.ends[1]

    @property
    def error(self) -> int:
        return self.ends[2]

    def connect(self, opening: Opening) -> None:
        conduit, account = self._conduit, self._files.account
        if opening["size"] is None:
            reader, writer = os.pipe()
            conduit.write_to(writer)
            self.ends.append(give(reader, account))
            self.ends += (conduit.pipe(kind, account) for kind in (duplex.OUTPUT, duplex.ERROR))
            return
        master, slave = os.openpty()
        self.ends, self.terminal = [slave] * 3, True
        give(slave, account)
        conduit.read_from(master, duplex.OUTPUT)
        conduit.write_to(os.dup(master))
        modes = termios.tcgetattr(slave)
        modes[0] |= _IUTF8
        modes[6] = [*opening["keys"], *modes[6][len(opening["keys"]) :]][: len(modes[6])]
        termios.tcsetattr(slave, termios.TCSANOW, modes)

    def resize(self, size: list[int] | None) -> None:
        if self.terminal and size and self._conduit.sink is not None:
            termios.tcsetwinsize(self._conduit.sink, (size[0], size[1]))

    def tell(self, text: str, output: bool = False, error: bool = True) -> None:
        """Not through the job's own ends, which only this process empties."""
        data = os.fsencode(text) + (b"\r\n" if self.terminal else b"\n")
        self._conduit.drain()
        for kind, wanted in ((duplex.OUTPUT, output and not (error and self.terminal)), (duplex.ERROR, error)):
            if wanted:
                self._conduit.duplex.put(kind, data)

    def close(self) -> None:
        for descriptor in set(self.ends):
            os.close(descriptor)
        self._conduit.drain()
        self._conduit.close()


class _Shell(Script):
    def _signal(self, number: int) -> None:
        super()._signal(number)
        if number == signal.SIGTERM and self._ending:
            super()._signal(signal.SIGHUP)  # An interactive shell ignores TERM.


class InteractiveLife(Life):
    _console: _Console | None = None
    _opening: Opening | None = None
    _deserted = False
    _linger = _LINGER_SECONDS

    @cached_property
    def _conduit(self) -> Conduit:
        return Conduit(duplex.TERMINAL, self._flock)

    def _make_streams(self) -> Streams:
        self._console = _Console(self._files, self._conduit)
        return self._console

    def _prepare(self, payload: Payload) -> Program:
        console = self._console
        assert console
        while not self._opening:
            self._conduit.duplex.say(duplex.CALL)
            self._flock.wait(lambda: self._opening or self._called_off, time.monotonic() + _CALL_SECONDS)
            if self._called_off:
                raise self._called_off
        console.connect(self._opening)
        console.resize(self._opening["size"])
        program = super()._prepare(payload)
        # A profile may set a PATH that lacks the PBS commands.
        mending = f"command -v qsub >/dev/null || PATH=$PATH:{shlex.quote(payload['commands'])}"
        defaults = {} if payload["command"] else {"PROMPT_COMMAND": mending}
        return program._replace(
            command=program.command if payload["command"] else for_terminal(payload, self._files.account.shell),
            environment=defaults | program.environment | self._opening["environment"],
            input=console.ends[0],
        )

    def _make_script(self) -> Script:
        assert self._console
        self._conduit.duplex.put(duplex.READY)
        return _Shell(self._plan, self._outcome, self._flock, self._meter, self._console)

    def _hear(self, packet: Packet) -> None:
        if packet.stream != duplex.TERMINAL:
            super()._hear(packet)
            return
        self._conduit.take(packet)
        if packet.kind in (duplex.OPEN, duplex.RESIZE) and self._console:
            self._opening = opening = json.loads(packet.data)
            self._console.resize(opening["size"])
        elif packet.kind == duplex.INTERRUPT and self._script:
            self._script.obey(b"signal", signal.SIGINT)
        self._deserted |= packet.kind == duplex.HANG_UP

    def _obey(self, verb: bytes, order: object) -> None:
        super()._obey(verb, order)
        if verb in (b"kill", b"forsaken"):
            self._linger = _KILLED_LINGER_SECONDS

    def _finish(self) -> Outcome:
        outcome = super()._finish()
        if self._console:
            self._console.close()
        stream, began = self._conduit.duplex, time.monotonic()

        def done() -> bool:
            return stream.settled or not self._opening or self._deserted or self._discarded

        while not self._flock.wait(done, time.monotonic() + 0.5) and time.monotonic() < began + self._linger:
            self._slow()
        return outcome
