from qyard.client.options import Arguments, Command
from qyard.commands.shared.console import run
from qyard.commands.shared.targets import Targets

COMMAND = Command("qmove", "Move waiting jobs to another queue.", ["QUEUE JOB..."], [])


def main(arguments: list[str]) -> int:
    return run(COMMAND, arguments, _move)


def _move(arguments: Arguments) -> int:
    targets = Targets(COMMAND.name, arguments.operands[1:])
    return targets.report(targets.ask("move", {"queue": targets.connection.local(arguments.operands[0])}))
