"""Daily log files in PBS's format, as the server and the MoM keep them."""

import logging
import os
import time
from contextlib import suppress

from qyard.model.text import printable

ERROR = 1


class Logbook(logging.Handler):
    """Gathers lines until `flush`. As a logging handler it takes tracebacks and libraries' warnings too."""

    def __init__(self, folder: str, daemon: str, events: int) -> None:
        super().__init__(logging.WARNING)
        self.events = events
        self._folder = folder
        self._daemon = daemon
        self._lines: list[str] = []
        self._second = 0
        self._private = self._torn = False
        self._stamp = self._day = ""
        self._file: int | None = None

    def write(self, event: int, kind: str, name: str, text: str) -> None:
        if not event & (self.events | ERROR):
            return
        if (second := int(time.time())) != self._second:
            self._turn_to(second)
        self._lines.append(f"{self._stamp};{event:04x};{self._daemon};{kind};{printable(f'{name};{text}')}\n")

    def _turn_to(self, second: int) -> None:
        moment = time.localtime(second)
        if (day := time.strftime("%Y%m%d", moment)) != self._day:
            self.reopen()
            self._day = day
        self._second, self._stamp = second, time.strftime("%m/%d/%Y %H:%M:%S", moment)

    def flush(self) -> None:
        if not self._lines:
            return
        text, self._lines = "".join(self._lines), []
        try:
            if self._file is None:
                path = os.path.join(self._folder, self._day)
                self._file = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
            data = b"\n" * self._torn + text.encode()
            self._torn = not data[: os.write(self._file, data)].endswith(b"\n")
        except OSError:
            pass  # A full disk under the logs must not stop the jobs.

    def restrict(self, private: bool) -> None:
        """Close the folder to others. It is opened again only by the process that closed it."""
        if private != self._private:
            self._private = private
            with suppress(OSError):
                os.chmod(self._folder, 0o750 if private else 0o755)

    def reopen(self) -> None:
        self.flush()
        if self._file is not None:
            os.close(self._file)
            self._file = None

    def emit(self, record: logging.LogRecord) -> None:
        for line in self.format(record).splitlines():
            self.write(ERROR, "Svr", record.name, line)
        self.flush()
