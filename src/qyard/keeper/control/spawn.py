"""Starts programs, each in a session of its own."""

import fcntl
import os
import resource
import signal
import termios
from typing import Any, NamedTuple

from qyard.keeper.control.account import Account
from qyard.keeper.control.command import Command, locate
from qyard.keeper.control.processes import close_all_but
from qyard.keeper.plan import cause

CANNOT_EXECUTE = 254
_RLIMITS = {
    "pcput": resource.RLIMIT_CPU,
    "pmem": resource.RLIMIT_RSS,
    "pvmem": resource.RLIMIT_AS,
    "file": resource.RLIMIT_FSIZE,
}
# The limits that a process must set for itself, which takes a fork.
PER_PROCESS = {*_RLIMITS, "nice"}
# A program inherits what is ignored: by Python, or by whoever started the cluster with `nohup` or `&`.
_IGNORED = {signal.SIGPIPE, signal.SIGXFSZ, signal.SIGCHLD} | {
    number for number in signal.valid_signals() if signal.getsignal(number) == signal.SIG_IGN
}


class Program(NamedTuple):
    command: Command
    environment: dict[str, str]
    directory: str
    output: int
    error: int
    # None leaves it the keeper's ids.
    account: Account | None
    # If this is a terminal, it also becomes the program's controlling one.
    input: int | None = None

    def complaint(self, error: Exception) -> str:
        text = error.strerror if isinstance(error, OSError) and error.filename != self.directory else cause(error)
        return f"pbs_mom, exec of {self.command.program} failed with error: {text}"


def _input(text: str) -> int:
    """A descriptor that gives this short text."""
    reader, writer = os.pipe()
    os.write(writer, os.fsencode(text))
    os.close(writer)
    return reader


def _take_input(descriptor: int) -> tuple[Any, ...]:
    if os.isatty(descriptor):
        return os.POSIX_SPAWN_OPEN, 0, os.ttyname(descriptor), os.O_RDWR, 0
    return os.POSIX_SPAWN_DUP2, descriptor, 0


def spawn(program: Program) -> int:
    """The quick way, which does not copy this process. Raises OSError or ValueError."""
    if program.account is None:
        return _spawn(program)
    with program.account.acting(wholly=True):
        return _spawn(program)


def _spawn(program: Program) -> int:
    command = program.command
    copies = [(program.output, 1), (program.error, 2)]
    if command.input:
        copies.append((_input(command.input), 0))
    actions: list[tuple[Any, ...]] = [(os.POSIX_SPAWN_DUP2, *copy) for copy in copies]
    if program.input is not None and not command.input:
        actions.append(_take_input(program.input))
    try:
        os.chdir(program.directory)
        return os.posix_spawn(
            locate(command.program, program.environment),
            command.arguments,
            program.environment,
            file_actions=actions,
            setsid=True,
            setsigdef=_IGNORED,
            setsigmask=(),
        )
    finally:
        os.chdir("/")
        if command.input:
            os.close(copies[2][0])


class Held:
    """A process that has its session and its limits, and becomes the program once it is released."""

    def __init__(self, program: Program, limits: dict[str, int]) -> None:
        gate, self._gate = os.pipe()
        born, birth = os.pipe()
        self.pid = os.fork()
        if not self.pid:
            try:
                os.setsid()
                signal.set_wakeup_fd(-1)
                os.dup2(program.output, 1)
                os.dup2(program.error, 2)
                if program.input is not None and os.isatty(os.dup2(program.input, 0)):
                    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
                close_all_but(gate)
                if os.read(gate, 1):
                    _become(program, limits)
            except Exception as error:
                os.write(2, os.fsencode(program.complaint(error)) + b"\n")
            finally:
                os._exit(CANNOT_EXECUTE)
        os.close(birth)
        os.read(born, 1)  # Until it has its session, a signal to its group would hit the shepherd.
        os.close(born)
        os.close(gate)

    def release(self, go: bool) -> None:
        try:
            os.write(self._gate, b"!" if go else b"")
        except BrokenPipeError:
            pass  # It was killed, which its exit status will show.
        os.close(self._gate)


def _become(program: Program, limits: dict[str, int]) -> None:
    assert program.account
    command = program.command
    for number in _IGNORED:
        signal.signal(number, signal.SIG_DFL)
    if command.input:
        os.dup2(_input(command.input), 0)
    with program.account.acting(wholly=True):
        os.chdir(program.directory)
        path = locate(command.program, program.environment)
        if "nice" in limits:
            # With the owner's rights, so that asking for a negative value gains nothing.
            os.nice(max(0, min(limits["nice"], 19) - os.nice(0)))
        for name, kind in _RLIMITS.items():
            if name in limits:
                most = resource.getrlimit(kind)[1]
                value = min(limits[name], 2**63 - 1 if most == resource.RLIM_INFINITY else most)
                resource.setrlimit(kind, (value, value))
        os.execve(path, command.arguments, program.environment)
