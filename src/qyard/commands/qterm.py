from qyard.client.options import Arguments, Command, Option
from qyard.commands.shared.console import run, server_connection
from qyard.commands.shared.targets import switches

_NO_SECONDARY = "there is no secondary server to address"

COMMAND = Command(
    "qterm",
    "Stop the server.",
    ["[-t quick|delay|immediate] [-m] [-s] [SERVER]"],
    [
        Option(
            "-t",
            "MANNER",
            "quick (the default) leaves jobs running; delay and immediate requeue those that are rerunnable",
            choices=("quick", "delay", "immediate"),
        ),
        Option("-m", "", "stop the MoMs too"),
        Option("-s", "", "stop the scheduler too, which always stops with the server"),
        Option("-f", "", _NO_SECONDARY, refused=True),
        Option("-F", "", _NO_SECONDARY, refused=True),
        Option("-i", "", _NO_SECONDARY, refused=True),
    ],
    usage_status=1,
)


def main(arguments: list[str]) -> int:
    return run(COMMAND, arguments, _stop, error_status=2)


def _stop(arguments: Arguments) -> int:
    options = {"manner": arguments.get("-t", "quick"), **switches(moms="-m" in arguments)}
    server_connection(arguments.operands).request("shutdown", [], options)
    return 0
