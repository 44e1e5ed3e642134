"""Programs that pbsdsh and pbs_tmrsh start in a run on this host, and sessions that pbs_attach adds to it."""

import json
import os
import signal
from contextlib import ExitStack, suppress

from qyard.keeper import duplex
from qyard.keeper.control.command import Command
from qyard.keeper.control.flock import Flock
from qyard.keeper.control.meter import Meter
from qyard.keeper.control.spawn import CANNOT_EXECUTE, PER_PROCESS, Held, Program, spawn
from qyard.keeper.plan import cause
from qyard.keeper.remote.conduit import Conduit, Opening, Packet
from qyard.keeper.remote.guests import Guests

# These tell of the host, so a task never takes them from the command that starts it.
_OF_THIS_HOST = ("PBS_", "TMPDIR", "CUDA_VISIBLE_DEVICES", "NCPUS", "OMPI_MCA_orte_default_hostfile")


class _Task:
    def __init__(self, name: str, flock: Flock) -> None:
        self.conduit = Conduit(name, flock, self._conclude)
        self.pid = 0
        self.ended = False
        self._status: int | None = None

    def exited(self, status: int) -> None:
        self._status = status
        self.conduit.drain()
        if self.conduit.sources:
            self.conduit.duplex.put(duplex.EXIT, b"%d" % status)
        self._conclude()

    def _conclude(self) -> None:
        if self._status is not None and not self.conduit.sources and not self.ended:
            self.ended = True
            self.conduit.duplex.put(duplex.END, b"%d" % self._status)

    def close(self) -> None:
        self.conduit.drain()
        self.conduit.close()
        self._conclude()


class Tasks:
    def __init__(self, flock: Flock, meter: Meter, script: Program) -> None:
        """A task starts as the job's script does, apart from what its command asks for."""
        assert script.account
        self._flock = flock
        self._meter = meter
        self._script = script
        self._account = script.account
        self._guests = Guests(flock, meter, script.account)
        self._streams: dict[str, _Task] = {}
        self._running: dict[int, _Task] = {}
        # A command that was given up for gone must not start its task again.
        self._hung_up: set[str] = set()
        self._count = 1
        flock.reaped = self._reaped

    def hear(self, packet: Packet, welcome: bool) -> None:
        name = packet.stream
        if task := self._streams.get(name):
            if packet.kind == duplex.HANG_UP:
                self._hang_up(name)
                return
            task.conduit.take(packet)
            if task.ended and task.conduit.duplex.settled:
                del self._streams[name]
        elif packet.kind == duplex.OPEN:
            task = _Task(name, self._flock)
            try:
                if not welcome or name in self._hung_up:
                    raise ValueError("its stream was closed" if welcome else "the job is ending")
                self._open(task, json.loads(packet.data))
            except (OSError, ValueError) as error:
                task.conduit.close()
                task.conduit.duplex.say(duplex.REFUSED, os.fsencode(cause(error)))
            else:
                self._streams[name] = task
                task.conduit.take(packet)

    def _open(self, task: _Task, opening: Opening) -> None:
        if opening["pid"]:
            self._guests.admit(opening["pid"])
            task.exited(0)
            return
        with ExitStack() as ours:
            ours.callback(os.close, output := task.conduit.pipe(duplex.OUTPUT, self._account))
            ours.callback(os.close, error := task.conduit.pipe(duplex.ERROR, self._account))
            program = self._program(opening, output, error)
            try:
                task.pid = self._flock.adopt(self._start(program))
                self._running[task.pid] = task
            except (OSError, ValueError) as failure:
                task.conduit.duplex.put(duplex.ERROR, os.fsencode(program.complaint(failure)) + b"\n")
        if not task.pid:
            task.exited(CANNOT_EXECUTE)

    def _program(self, opening: Opening, output: int, error: int) -> Program:
        if not (words := opening["command"]):
            raise ValueError("no program was named")
        self._count += 1
        usual = self._script.environment
        kept = {name: text for name, text in usual.items() if name.startswith(_OF_THIS_HOST)}
        environment = usual | opening["environment"] | kept | {"PBS_TASKNUM": str(self._count)}
        with self._account.acting():
            directory = opening["directory"] if os.path.isdir(opening["directory"]) else self._script.directory
        return Program(Command(words[0], words), environment, directory, output, error, self._account)

    def _start(self, program: Program) -> int:
        self._meter.step_in()
        try:
            if PER_PROCESS.isdisjoint(self._meter.limits):
                return spawn(program)
            held = Held(program, self._meter.limits)
            held.release(True)
            return held.pid
        finally:
            self._meter.step_out()

    def _reaped(self, pid: int, status: int) -> None:
        if task := self._running.pop(pid, None):
            del self._flock.statuses[pid]
            task.exited(status)

    def _hang_up(self, name: str) -> None:
        task = self._streams.pop(name)
        self._hung_up.add(name)
        task.conduit.close()
        if task.pid in self._running:
            with suppress(OSError):
                os.killpg(task.pid, signal.SIGHUP)

    def close(self) -> None:
        """Once the shepherd has no children left."""
        self._guests.evict()
        for task in self._streams.values():
            task.close()
        self._streams.clear()
