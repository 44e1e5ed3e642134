from qyard.client.job_options import JOB_OPTIONS, attributes_of, blame
from qyard.client.options import Arguments, Command, Option
from qyard.commands.shared.console import run
from qyard.commands.shared.targets import Targets

COMMAND = Command(
    "qalter",
    "Change the attributes of jobs. Each job takes all of the changes or none.",
    ["OPTION... JOB..."],
    [*JOB_OPTIONS, Option("-h", "TYPES", "set the holds to any of u, o and s, or n for none", "Hold_Types")],
)


def main(arguments: list[str]) -> int:
    return run(COMMAND, arguments, _alter)


def _alter(arguments: Arguments) -> int:
    values, flags = {}, {}
    for option, value in arguments.given:
        for name, text in attributes_of(option, value):
            values[name], flags[name] = text, option.flag
    changes = [(name, "=" if text else "unset", text) for name, text in values.items()]
    targets = Targets(COMMAND.name, arguments.operands)
    refusals = targets.ask("alter", {}, changes)
    for refusal in refusals:
        if complaint := blame(refusal, flags, values):
            raise complaint
    return targets.report(refusals)
