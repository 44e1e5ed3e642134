from qyard.client.options import Command
from qyard.commands.shared.targets import HOLD_TYPES, change_holds

COMMAND = Command("qhold", "Hold jobs, so that they do not start.", ["[-h TYPES] JOB..."], [HOLD_TYPES])


def main(arguments: list[str]) -> int:
    return change_holds(COMMAND, arguments, "hold")
