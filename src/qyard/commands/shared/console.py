"""Runs a command from its table, and words what goes wrong."""

import os

from qyard import __version__
from qyard.client.connection import Connection
from qyard.client.options import Arguments, Command, UsageError
from qyard.client.protocol import Unreachable
from qyard.model.errors import PbsError
from qyard.model.text import printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


def write_bytes(data: bytes, descriptor: int = 1) -> None:
    left = memoryview(data)
    while left:
        try:
            left = left[os.write(descriptor, left) :]
        except BlockingIOError:
            import select

            select.select([], [descriptor], [])


def write(text: str) -> None:
    """To standard output, at once. What users wrote must have passed through `printable`."""
    write_bytes(text.encode("utf-8", "backslashreplace"))


def complain(line: str, hint: str = "") -> None:
    lines = filter(None, (line, hint and f"hint: {hint}"))
    write_bytes("".join([printable(line) + "\n" for line in lines]).encode(), 2)


def run(
    command: Command,
    words: list[str],
    action: "Callable[[Arguments], int]",
    *,
    error_status: int = 0,
    unreachable_status: int = 0,
    hints: bool = True,
) -> int:
    """A refused request exits with its error number, unless the command has a status of its own for that."""
    try:
        arguments = command.parse(words)
        if "--help" in arguments or "--version" in arguments:
            product = "qyard" if command.name.startswith("qyard") else "pbs_version ="
            write(command.help() if "--help" in arguments else f"{product} {__version__}\n")
            return 0
        return action(arguments)
    except UsageError as error:
        complain(error.message and f"{command.name}: {error.message}", error.hint)
        if not error.status:
            write_bytes(command.usage().encode(), 2)
        return error.status or command.usage_status
    except Unreachable as error:
        report_unreachable(command.name, error)
        return unreachable_status or error_status or error.code
    except PbsError as error:
        complain(f"{command.name}: {error.message}", error.hint * hints)
        return error_status or error.code
    except BrokenPipeError:
        raise
    except OSError as error:
        complain(f"{command.name}: {f'{error.filename}: ' if error.filename else ''}{error.strerror}")
        return 1


def report_unreachable(command: str, error: Unreachable) -> None:
    complain(error.hint)
    complain(f"{command}: {error.message}")


def server_connection(names: list[str]) -> Connection:
    """For commands whose operands are servers."""
    connection = Connection(names[0].removeprefix("@") if names else "")
    for name in names:
        connection.check_server(name.removeprefix("@"))
    return connection
