"""What `qsub -I` does once its job is submitted: it is the job's terminal until the job is over."""

import os
import signal
import termios
import time
import tty
from contextlib import suppress

from qyard.client.connection import Connection
from qyard.client.streams import Attachment, Stream
from qyard.commands.shared.console import write_bytes
from qyard.keeper import duplex
from qyard.model.errors import PbsError

_STALLED_SECONDS = 1.5
_FATAL = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


class _Leave(BaseException):
    def __init__(self, number: int) -> None:
        self.number = number


class Terminal:
    def __init__(self, connection: Connection, job: str, key: str, has_command: bool) -> None:
        self._home = connection.home
        self._job = job
        self._attachment = Attachment(connection, job, {"key": key})
        self._attachment.called = self._answer
        # A command whose output is redirected gets no terminal, which would change its line ends.
        self._is_tty = os.isatty(0) and (os.isatty(1) or not has_command)
        self._cooked = termios.tcgetattr(0) if self._is_tty else []
        self._stream: Stream | None = None
        self._raw = self._ready = self._stalled = self._input_ended = False

    def serve(self) -> list[str]:
        """Returns what `wait` does. A signal that would end qsub deletes the job first."""
        signals, waker = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
        signal.signal(signal.SIGWINCH, lambda *_: None)
        for number in _FATAL:
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._signalled)
        try:
            self._attachment.wait_for_server()
            self._say(f"qsub: waiting for job {self._job} to start\n")
            while (outcome := self._attachment.outcome) is None:
                self._turn(signals)
        except _Leave as leave:
            self._delete()
            return [str(128 + leave.number), ""]
        finally:
            self._set_raw(False)
        if self._ready:
            self._say(f"\nqsub: job {self._job} completed\n")
        elif not outcome[0]:
            self._say(f"qsub: job {self._job} apparently deleted\n")
        return outcome

    def _signalled(self, number: int, _frame: object) -> None:
        if not (number == signal.SIGINT and self._connected):
            raise _Leave(number)

    @property
    def _connected(self) -> bool:
        return self._ready and not self._stalled

    def _turn(self, signals: int) -> None:
        stream = self._stream
        reads = stream and self._connected and stream.duplex.has_room and not self._input_ended
        ready = self._attachment.turn(signals, *[0] * bool(reads))
        numbers = os.read(signals, 4096) if signals in ready else b""
        if stream and signal.SIGWINCH in numbers:
            stream.opening = self._opening()
            stream.describe(duplex.RESIZE)
        if stream and signal.SIGINT in numbers:
            stream.duplex.say(duplex.INTERRUPT)
        if stream and 0 in ready:
            self._read(stream)
        self._note_stall()

    def _read(self, stream: Stream) -> None:
        try:
            data = os.read(0, duplex.CHUNK)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if self._is_tty and not data:
            raise _Leave(signal.SIGHUP)
        self._input_ended = not data
        stream.duplex.put(duplex.INPUT if data else duplex.END_OF_INPUT, data)

    def _note_stall(self) -> None:
        """In raw mode nothing that is typed could end a qsub that has lost touch with its job."""
        since = self._attachment.closed_since.get(duplex.TERMINAL)
        stalled = self._ready and since is not None and time.monotonic() - since > _STALLED_SECONDS
        if stalled != self._stalled:
            self._stalled = stalled
            self._set_raw(False)
            news = "is out of reach; waiting, and Ctrl-C gives it up" if stalled else "is back"
            self._say(f"\nqsub: job {self._job} {news}\n")
            self._set_raw(not stalled)

    def _opening(self) -> dict[str, object]:
        if not self._is_tty:
            return {}
        keys = [key if isinstance(key, int) else ord(key) for key in self._cooked[6]]
        named = {"TERM": os.environ["TERM"]} if "TERM" in os.environ else {}
        try:
            size = termios.tcgetwinsize(0)
        except termios.error:
            raise _Leave(signal.SIGHUP) from None
        return {"size": size, "keys": keys, "environment": named}

    def _answer(self, run: int) -> None:
        """A job that fails to start is requeued, so there may be several runs."""
        self._stream = Stream(self._attachment, duplex.TERMINAL, "", run, self._consume)
        self._stream.opening = self._opening()
        self._attachment.add(self._stream)

    def _consume(self, kind: str, data: bytes) -> None:
        if kind == duplex.READY:
            self._set_raw(True)
            self._ready = True
            self._say(f"qsub: job {self._job} ready\n\n")
        elif kind in (duplex.OUTPUT, duplex.ERROR):
            write_bytes(data, 1 if kind == duplex.OUTPUT else 2)

    def _say(self, text: str) -> None:
        """Without a terminal, standard output is the job's alone."""
        write_bytes((text.replace("\n", "\r\n") if self._raw else text).encode(), 1 if self._is_tty else 2)

    def _set_raw(self, raw: bool) -> None:
        if self._is_tty and raw != self._raw:
            self._raw = raw
            with suppress(termios.error):  # The terminal has gone.
                if raw:
                    tty.setraw(0, termios.TCSADRAIN)
                else:
                    termios.tcsetattr(0, termios.TCSADRAIN, self._cooked)

    def _delete(self) -> None:
        """The server does this by itself too, but only after qsub has exited."""
        for number in _FATAL:
            signal.signal(number, signal.SIG_IGN)
        self._set_raw(False)
        with suppress(PbsError, OSError):
            Connection(home=self._home, patient=False).request("delete", [self._job], timeout=5)
        with suppress(OSError):
            self._say(f"\nJob {self._job} is being deleted\n")
