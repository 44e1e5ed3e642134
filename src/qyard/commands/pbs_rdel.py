from qyard.client.options import Arguments, Command, Option
from qyard.commands.shared.console import run
from qyard.commands.shared.targets import Targets

COMMAND = Command(
    "pbs_rdel",
    "Delete reservations, and the jobs in them.",
    ["[-q @SERVER] RESERVATION..."],
    [Option("-q", "@SERVER", "the server to ask")],
)


def main(arguments: list[str]) -> int:
    return run(COMMAND, arguments, _delete)


def _delete(arguments: Arguments) -> int:
    targets = Targets(COMMAND.name, arguments.operands, "reservation")
    targets.connection.check_server(arguments.get("-q").removeprefix("@"))
    return targets.report(targets.ask("resv_delete", {}))
