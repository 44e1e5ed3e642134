"""Reads a file of directives, such as a dump, for `qyard import` and `qyard simulate`."""

from collections.abc import Callable, Iterator

from qyard.commands.qmgr import dump, hook_files, language
from qyard.commands.qmgr.language import Directive, Unreadable
from qyard.commands.qmgr.source import Source


def read(path: str, is_server: Callable[[str], bool]) -> Iterator[tuple[int, str, Directive | Unreadable]]:
    """Each statement's line number, its text, and what it says or why it cannot be read."""
    source, limits = Source(path), dump.LimitMerger()
    while (line := source.line()) is not None:
        number = source.lines_read
        for text in language.statements(line, source.line):
            try:
                directive = language.parse(text, is_server)
                if directive.command == "import":
                    directive.content = hook_files.content_of(directive, source)
            except Unreadable as error:
                yield number, text, error
            except OSError as error:
                yield number, text, Unreadable(1, f"{error.filename}: {error.strerror}")
            else:
                limits.merge(directive)
                yield number, text, directive
