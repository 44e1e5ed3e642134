"""A worker process as its daemon sees it. Nothing here waits for the worker without giving up the loop."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Callable

from qyard.home import Home
from qyard.hooks.events import HEADER, Call, Event, Line, Verdict, failure, framed
from qyard.model.codec import Decoder
from qyard.model.effects import ADMIN, ERROR, SYSTEM
from qyard.model.hook import Hook
from qyard.model.resources import Resource

# Takes what Logbook.write takes.
Log = Callable[[int, str, str, str], None]

_PRINTED_BYTES = 32 << 10
_READ_BYTES = 64 << 10
# For a hook that is out of time to say where it is.
_LAST_WORDS_SECONDS = 0.3
_decode = Decoder[Line | Verdict](Line | Verdict).decode


class Worker:
    def __init__(self, home: Home, folder: str, log: Log) -> None:
        """Raises OSError."""
        self._loop = asyncio.get_running_loop()
        self._log = log
        self._channel, theirs = socket.socketpair()
        self._printed, printer = socket.socketpair()
        with theirs, printer:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", "qyard.hooks.execution", os.path.abspath(home.conf_file), folder],
                stdin=theirs.fileno(),
                stdout=printer.fileno(),
                stderr=printer.fileno(),
                start_new_session=True,
            )
        self._life = os.pidfd_open(self._process.pid)
        for stream, read in ((self._channel, self._read_channel), (self._printed, self._read_printed)):
            stream.setblocking(False)
            self._loop.add_reader(stream.fileno(), read)
        self._loop.add_reader(self._life, self._bury)
        self._inbox = bytearray()
        self._outbox = memoryview(b"")
        self._hooks: dict[str, Hook] = {}
        self._resources: list[Resource] = []
        self._verdict: asyncio.Future[Verdict] | None = None
        self._alarm: asyncio.TimerHandle | None = None
        self._hook = self._event = ""
        self._may_print = _PRINTED_BYTES
        self._half_line = b""
        self._late = False
        self.usable = True

    @property
    def used(self) -> bool:
        return bool(self._hooks)

    def call(self, hook: Hook, event: Event, resources: list[Resource]) -> asyncio.Future[Verdict]:
        """The future always gets a verdict, within the hook's alarm."""
        call = Call(hook.name, event)
        if self._hooks.get(hook.name) is not hook:
            call.hook = self._hooks[hook.name] = hook
        if self._resources is not resources:
            call.resources = self._resources = resources
        self._hook, self._event, self._may_print = hook.name, event.name, _PRINTED_BYTES
        self._verdict = verdict = self._loop.create_future()
        self._alarm = self._loop.call_later(hook.alarm, self._ring)
        self._outbox = memoryview(framed(call))
        self._write()
        return verdict

    def _write(self) -> None:
        self._loop.remove_writer(self._channel.fileno())
        try:
            self._outbox = self._outbox[self._channel.send(self._outbox) :]
        except BlockingIOError:
            pass
        except OSError:
            return  # It has died, and `_bury` will say so.
        if self._outbox:
            self._loop.add_writer(self._channel.fileno(), self._write)

    def _receive(self, stream: socket.socket) -> bytes:
        try:
            if data := stream.recv(_READ_BYTES):
                return data
        except BlockingIOError:
            return b""
        except OSError:
            pass
        self._loop.remove_reader(stream.fileno())
        return b""

    def _read_channel(self) -> None:
        inbox = self._inbox
        inbox += self._receive(self._channel)
        while len(inbox) >= (end := HEADER + int.from_bytes(inbox[:HEADER])):
            try:
                message = _decode(bytes(inbox[HEADER:end]))
            except ValueError:
                self.kill()
                return
            del inbox[:end]
            if isinstance(message, Line):
                self._log(message.level, "Job" if message.job else "Hook", message.job or self._hook, message.text)
            elif not self._late:
                self._conclude(message)

    def _read_printed(self) -> None:
        data = self._receive(self._printed)
        lines, _, self._half_line = (self._half_line + data[: max(0, self._may_print)]).rpartition(b"\n")
        self._log_printed(lines)
        if 0 <= self._may_print < len(data):
            self._log(ERROR, "Hook", self._hook, "the rest of what it prints is left out")
        self._may_print -= len(data)

    def _log_printed(self, text: bytes) -> None:
        for line in filter(None, text.decode(errors="replace").splitlines()):
            self._log(SYSTEM | ADMIN if self.usable else ERROR, "Hook", self._hook, line)

    def _conclude(self, verdict: Verdict) -> None:
        self._read_printed()
        self._log_printed(self._half_line)
        self._half_line = b""
        if verdict.spoiled:
            self.kill()
        if self._alarm:
            self._alarm.cancel()
        if self._verdict and not self._verdict.done():
            self._verdict.set_result(verdict)

    def _ring(self) -> None:
        self._log(ERROR, "Hook", self._hook, f"alarm call while running {self._event} hook '{self._hook}'")
        self._late, self.usable, self._may_print = True, False, _PRINTED_BYTES
        self._signal(signal.SIGTERM)
        self._alarm = self._loop.call_later(_LAST_WORDS_SECONDS, self._give_up)

    def _give_up(self) -> None:
        """One that waits for a dead file server cannot even be killed, so nobody waits for that."""
        self._signal(signal.SIGKILL)
        self._conclude(failure(self._hook, "got an alarm call"))

    def _signal(self, number: int) -> None:
        """To all that the hook has started, too. Until the worker is reaped, its group's id is nobody else's."""
        if self._process.returncode is None:
            os.killpg(self._process.pid, number)

    def kill(self) -> None:
        """What a hook has left running in the background goes on."""
        self.usable = False
        if self._process.returncode is None:
            os.kill(self._process.pid, signal.SIGKILL)

    def _bury(self) -> None:
        self.usable = False
        self._read_channel()
        self._read_printed()
        if self._late:
            self._give_up()
        status = self._process.wait()
        if self._verdict and not self._verdict.done():
            how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
            self._log(ERROR, "Hook", self._hook, f"the process of {self._event} hook '{self._hook}' {how}")
            self._conclude(failure(self._hook))
        for descriptor in (self._life, self._channel.fileno(), self._printed.fileno()):
            self._loop.remove_reader(descriptor)
        self._loop.remove_writer(self._channel.fileno())
        os.close(self._life)
        self._channel.close()
        self._printed.close()
