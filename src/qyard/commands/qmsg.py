from qyard.client.options import Arguments, Command, Option, UsageError
from qyard.commands.shared.console import run
from qyard.commands.shared.targets import on_jobs, switches

COMMAND = Command(
    "qmsg",
    "Write a line into the output of running jobs.",
    ["[-E] [-O] TEXT JOB..."],
    [Option("-E", "", "to standard error, which is the default"), Option("-O", "", "to standard output")],
)


def main(arguments: list[str]) -> int:
    return run(COMMAND, arguments, _message)


def _message(arguments: Arguments) -> int:
    if not arguments.operands:
        raise UsageError
    text, *jobs = arguments.operands
    streams = switches(output="-O" in arguments, error="-E" in arguments or "-O" not in arguments)
    return on_jobs(COMMAND, jobs, "message", {"text": text, **streams})
