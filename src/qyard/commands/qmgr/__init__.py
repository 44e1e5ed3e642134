"""Configures the cluster."""

from qyard.client.options import Arguments, Command, Option
from qyard.commands.qmgr import hook_files
from qyard.commands.qmgr.language import Unreadable, statements
from qyard.commands.qmgr.session import Session
from qyard.commands.qmgr.source import Source
from qyard.commands.shared.console import run, server_connection, write
from qyard.model.text import printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

LANGUAGE = """\
create KIND NAME,... [ATTRIBUTE = VALUE,...]
delete KIND NAME,...
set    KIND [NAME,...] ATTRIBUTE = VALUE,...   += and -= change a number or a list
unset  KIND [NAME,...] ATTRIBUTE,...
list   KIND [NAME,...] [ATTRIBUTE,...]         show attributes
print  KIND [NAME,...] [ATTRIBUTE,...]         show the directives that would make the objects again
active KIND [NAME,...]                         choose the objects meant where no name is given
import hook NAME application/x-python|application/x-config default|base64 FILE|-
export hook NAME application/x-python|application/x-config default|base64 [FILE]
quit

KIND is server, sched, queue, node, resource or hook. The name @default means all of that kind.
Commands and kinds may be cut short. A value with spaces or commas needs quotes.
"""

COMMAND = Command(
    "qmgr",
    "Configure the server, the scheduler, queues, nodes, resources and hooks. `qmgr -c help` lists the directives.",
    ["[-a] [-e] [-n] [-z] [-c DIRECTIVE] [SERVER]"],
    [
        Option("-c", "DIRECTIVE", "carry out this, in place of reading standard input"),
        Option("-a", "", "stop at the first error"),
        Option("-e", "", "echo each directive"),
        Option("-n", "", "check the syntax, and change nothing"),
        Option("-z", "", "print no errors"),
    ],
    usage_status=1,
)


def main(arguments: list[str]) -> int:
    return run(COMMAND, arguments, _manage, error_status=1)


def _manage(arguments: Arguments) -> int:
    """The exit status is the last directive's."""
    source = Source()
    session = Session(server_connection(arguments.operands), source, quiet="-z" in arguments)
    status = 0
    for text in _statements(arguments, source):
        if "-e" in arguments:
            write(printable(text) + "\n")
        if (outcome := _carry_out(session, text, checking="-n" in arguments)) is None:
            break
        if (status := outcome) and "-a" in arguments:
            break
    return status


def _statements(arguments: Arguments, source: Source) -> "Iterator[str]":
    lines = iter([line for text in arguments.every("-c") for line in text.split("\n")])

    def next_line(prompt: str = "> ") -> str | None:
        return next(lines, None) if "-c" in arguments else source.line(prompt)

    while (line := next_line("Qmgr: ")) is not None:
        yield from statements(line, next_line)


def _carry_out(session: Session, text: str, *, checking: bool) -> int | None:
    """None means quit."""
    try:
        directive = session.parse(text)
        if directive.command in ("quit", "exit"):
            return None
        if directive.command == "help":
            write(LANGUAGE)
        elif not checking:
            return session.execute(directive)
        elif directive.command == "import":
            hook_files.content_of(directive, session.source)
    except Unreadable as error:
        session.complain(*error.lines, hint=error.hint)
        return error.status
    return 0
