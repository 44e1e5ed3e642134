from qyard.client.options import Arguments, Command, Option
from qyard.commands.shared.console import run
from qyard.commands.shared.targets import on_jobs

COMMAND = Command(
    "qsig",
    "Send a signal to running jobs.",
    ["[-s SIGNAL] JOB..."],
    [Option("-s", "SIGNAL", "a name or a number, or suspend or resume; SIGTERM by default")],
)


def main(arguments: list[str]) -> int:
    return run(COMMAND, arguments, _signal)


def _signal(arguments: Arguments) -> int:
    return on_jobs(COMMAND, arguments.operands, "signal", {"signal": arguments.get("-s", "SIGTERM")})
