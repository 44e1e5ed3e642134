"""Where directives come from: a terminal, or a file that is named or is on standard input."""

import os

from qyard.commands.qmgr.dump import HEADINGS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator


def _lines_of(source: str | int) -> "Iterator[str]":
    """They keep their ends, as a hook's content must. Files joined by `cat` may each bring a byte-order mark."""
    with open(source, encoding="utf-8", errors="surrogateescape", newline="", closefd=source != 0) as file:
        for line in file:
            yield line.removeprefix("\ufeff")


class Source:
    def __init__(self, path: str | None = None) -> None:
        self.is_terminal = path is None and os.isatty(0)
        # Whether it has shown itself to be the output of `print`.
        self.is_dump = False
        self.lines_read = 0
        self._lines = _lines_of(0 if path is None else path)
        self._unread: str | None = None

    def line(self, prompt: str = "") -> str | None:
        """None at the end."""
        if (unread := self._unread) is not None:
            self._unread = None
            return unread
        return self._read(prompt)

    def _read(self, prompt: str) -> str | None:
        if not self.is_terminal:
            if (line := next(self._lines, None)) is not None:
                self.lines_read += 1
                self.is_dump = self.is_dump or line.startswith(HEADINGS)
            return line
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
