"""Where directives come from: a terminal or a file on standard input."""

import os
import sys


class Source:
    def __init__(self) -> None:
        self.is_terminal = os.isatty(0)

    def line(self, prompt: str = "") -> str | None:
        """None at the end."""
        if not self.is_terminal:
            raw = sys.stdin.buffer.readline()
            return raw.decode("utf-8", "surrogateescape").removeprefix("\ufeff") if raw else None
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
            lines.append(line)
        return "".join(lines).encode("utf-8", "surrogateescape")
