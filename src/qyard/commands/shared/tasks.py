"""Starts programs on a job's hosts, and passes on what they write."""

import os

from qyard.client.connection import Connection
from qyard.client.options import Arguments, Command, Option, UsageError
from qyard.client.streams import Attachment, Stream
from qyard.commands.shared.console import complain, write_bytes
from qyard.keeper import duplex

FAILED = 255
RSH_OPTIONS = [
    Option("-l", "USER", "the user to run as, who must be the job's"),
    Option("-n", "", "give the program no input, as is always done"),
]


def options_first(command: Command, words: list[str], operands: int = 0) -> list[str]:
    """The words with `--` before the program, which follows this many operands. Its options are its own."""
    at = 0
    while at < len(words) and words[at] != "--":
        if words[at].startswith("-"):
            option = command.options.get(words[at])
            at += bool(option and option.value)
        elif (operands := operands - 1) < 0:
            return [*words[:at], "--", *words[at:]]
        at += 1
    return words


def own_job(status: int) -> str:
    if not (job := os.environ.get("PBS_JOBID")):
        raise UsageError("not executing under PBS", "it works only inside a job, where PBS_JOBID is set", status)
    return job


class Task:
    def __init__(self, command: str, host: str) -> None:
        self._command = command
        self.host = host
        self.opened = self.failed = False
        # As a shell gives it, with 128 added to a fatal signal.
        self.status: int | None = None
        self._begun = {duplex.OUTPUT: b"", duplex.ERROR: b""}

    def consume(self, kind: str, data: bytes) -> None:
        self.opened = True
        if kind in self._begun:
            self._write(kind, data)
        elif kind in (duplex.EXIT, duplex.END):
            self.status = int(data) if int(data) < 256 else int(data) - 128
            for stream in self._begun:
                self._write(stream, b"")
        elif kind == duplex.REFUSED:
            self.fail(os.fsdecode(data))

    def _write(self, kind: str, data: bytes) -> None:
        """A line that a full packet has cut waits for its end, so that other tasks' lines do not run into it."""
        text, rest = self._begun[kind] + data, b""
        if len(data) == duplex.CHUNK and b"\n" in data:
            cut = text.rindex(b"\n") + 1
            text, rest = text[:cut], text[cut:]
        self._begun[kind] = rest
        write_bytes(text, 1 if kind == duplex.OUTPUT else 2)

    def fail(self, problem: str) -> None:
        if self.status is None:
            self.status, self.failed = FAILED, True
            complain(": ".join(filter(None, (self._command, self.host, problem))))


class Tasks:
    def __init__(self, command: str, job: str) -> None:
        self._command = command
        self._name = os.urandom(8).hex()
        self._count = 0
        self._attachment = Attachment(Connection(), job, {})
        self._attachment.wait_for_server()

    def start(self, host: str, **opening: object) -> Task:
        task, attachment = Task(self._command, host), self._attachment
        self._count += 1
        stream = Stream(attachment, f"{self._name}.{self._count}", host, attachment.run, task.consume)
        stream.opening = opening
        attachment.add(stream)
        return task

    def wait(self, task: Task, to_end: bool = True) -> int:
        """Until it has exited, or only until it has started."""
        while task.status is None and (to_end or not task.opened):
            if self._attachment.outcome is not None:
                task.fail("the job is over")
            else:
                self._attachment.turn()
        return task.status or 0

    def leave(self) -> None:
        """If tasks or what they started may write more, a child stays behind to pass that on."""
        attachment = self._attachment
        attachment.flush()
        if attachment.streams and attachment.outcome is None and not os.fork():
            try:
                while attachment.streams and attachment.outcome is None:
                    attachment.turn()
                attachment.flush()
            finally:
                os._exit(0)


def remote_command(arguments: Arguments) -> tuple[str, list[str]]:
    """The host and the words of an rsh command line."""
    words = arguments.after or []
    if not words or len(arguments.operands) != len(words) + 1:
        raise UsageError(hint="name a host, and then a command")
    if (user := arguments.get("-l")) and user != os.environ.get("USER"):
        raise UsageError(f"bad user {user}", "a task runs as its job's user", FAILED)
    return arguments.operands[0], words


def run_remotely(command: str, host: str, /, **opening: object) -> int:
    tasks = Tasks(command, own_job(FAILED))
    status = tasks.wait(tasks.start(host, **opening))
    tasks.leave()
    return status
