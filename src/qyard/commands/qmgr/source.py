"""Where directives come from: a terminal or a file on standard input."""

import os
import sys

from qyard.commands.qmgr.dump import HEADINGS


class Source:
    def __init__(self) -> None:
        self.is_terminal = os.isatty(0)
        # Whether it has shown itself to be the output of `print`.
        self.is_dump = False
        self._unread: str | None = None

    def line(self, prompt: str = "") -> str | None:
        """None at the end."""
        if (unread := self._unread) is not None:
            self._unread = None
            return unread
        return self._read(prompt)

    def _read(self, prompt: str) -> str | None:
        if not self.is_terminal:
            raw = sys.stdin.buffer.readline()
            line = raw.decode("utf-8-sig", "surrogateescape")
            self.is_dump = self.is_dump or line.startswith(HEADINGS)
            return line if raw else None
        try:
            import readline  # noqa: F401 (gives input() editing and history)
        except ImportError:
            pass
        try:
            return input(prompt) + "\n"
        except EOFError:
            print()
            return None

    def content(self, *, until_blank_line: bool) -> bytes:
        lines = []
        while (line := self.line()) is not None and (line.strip() or not until_blank_line):
            # OpenPBS leaves out the blank line after base64 that needs no padding.
            if until_blank_line and (line.startswith("#") or len(line.split()) > 1):
                self._unread = line
                break
            lines.append(line)
        return "".join(lines).encode("utf-8", "surrogateescape")
