from qyard.client.options import Command
from qyard.commands.shared.targets import HOLD_TYPES, change_holds

COMMAND = Command("qrls", "Lift holds from jobs.", ["[-h TYPES] JOB..."], [HOLD_TYPES])


def main(arguments: list[str]) -> int:
    return change_holds(COMMAND, arguments, "release")
