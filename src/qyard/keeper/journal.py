"""What the keeper knows of each run, on disk: the latest line of each kind."""

import os
import time

from qyard.keeper.plan import cause

_FILE = "journal"
_SLACK_BYTES = 1 << 20
# Any line survives a killed keeper once it is written. This is how long one may be at the mercy of a power cut.
_SYNC_SECONDS = 1.0


class Journal:
    def __init__(self) -> None:
        self.runs: dict[bytes, dict[bytes, bytes]] = {}
        self.sync_at: float | None = None
        # Why it cannot be written, for as long as it cannot.
        self.trouble = ""
        self._pending: list[bytes] = []
        # Until it has been written afresh, the file may end in half a line.
        self._file: int | None = None
        self._size = self._limit = 0
        try:
            with open(_FILE, "rb") as file:
                lines = file.read().split(b"\n")[:-1]
        except FileNotFoundError:
            lines = []
        for text in lines:
            # A power cut can leave zeros in place of what was not yet synced.
            if b"\0" not in text and len(parts := text.split(b" ", 2)) == 3:
                self._apply(parts[0], parts[1], text)

    def _apply(self, verb: bytes, run: bytes, text: bytes) -> None:
        if verb == b"plan":
            self.runs[run] = {verb: text}
        elif verb == b"forget":
            self.runs.pop(run, None)
        elif run in self.runs:
            self.runs[run][verb] = text

    def add(self, verb: bytes, run: bytes, text: bytes) -> None:
        self._apply(verb, run, text)
        self._pending.append(text)

    def commit(self, durably: bool) -> None:
        """Write what was added. After an OSError nothing is lost from memory, and the next commit starts a new file."""
        if not self._pending and self.sync_at is None:
            return
        lines, self._pending = self._pending, []
        now = time.monotonic()
        try:
            if self._file is None or self._size > self._limit:
                self._rewrite()
                return
            self._append(self._file, lines)
            if durably or (self.sync_at is not None and now >= self.sync_at):
                os.fdatasync(self._file)
                self.sync_at = None
            elif self.sync_at is None:
                self.sync_at = now + _SYNC_SECONDS
        except OSError as error:
            self.trouble = f"cannot write the keeper's journal: {cause(error)}"
            self._limit = -1
            self.sync_at = now + _SYNC_SECONDS
            raise

    def _append(self, file: int, lines: list[bytes]) -> None:
        data = b"\n".join([*lines, b""])
        self._size += len(data)
        while data:
            data = data[os.write(file, data) :]

    def _rewrite(self) -> None:
        if self._file is not None:
            os.close(self._file)
            self._file = None
        self._file = os.open(f"{_FILE}.new", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        self._size = 0
        self._append(self._file, [text for lines in self.runs.values() for text in lines.values()])
        os.fdatasync(self._file)
        os.rename(f"{_FILE}.new", _FILE)
        folder = os.open(".", os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
        self._limit = 2 * self._size + _SLACK_BYTES
        self.sync_at, self.trouble = None, ""
