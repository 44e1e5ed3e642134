from qyard.client.connection import find_home
from qyard.client.options import Arguments, Command, Option
from qyard.commands.shared.admin import homes, parts
from qyard.commands.shared.console import run

COMMAND = Command(
    "pbs_server",
    "Start the server, with its scheduler, and return once it answers.",
    ["[-N] [-t warm]"],
    [
        Option("-N", "", "stay in the foreground, as an init system wants"),
        Option("-t", "TYPE", "warm, the only type: everything is as it was", choices=("warm",)),
    ],
)


def main(arguments: list[str]) -> int:
    return run(COMMAND, arguments, _start, error_status=1)


def _start(arguments: Arguments) -> int:
    homes.refuse_operands(arguments)
    return parts.start_one("qyard.server", find_home(), detach="-N" not in arguments)
