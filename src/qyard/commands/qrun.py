from qyard.client.options import Arguments, Command, Option
from qyard.commands.shared.console import run
from qyard.commands.shared.targets import MALFORMED, on_jobs

COMMAND = Command(
    "qrun",
    "Start jobs now, whatever the scheduling policy says.",
    ["[-a] [-H VNODES] JOB..."],
    [
        Option("-a", "", "do not wait for the job's host to answer, which qrun never does"),
        Option("-H", "VNODES", "where to run, such as (n1:ncpus=2)+(n2:ncpus=2)"),
    ],
    usage_status=1,
)
_REFUSED = 2


def main(arguments: list[str]) -> int:
    return run(COMMAND, arguments, _start, error_status=_REFUSED)


def _start(arguments: Arguments) -> int:
    status = on_jobs(COMMAND, arguments.operands, "run", {"vnodes": arguments.get("-H")} if "-H" in arguments else {})
    return status if status <= MALFORMED else _REFUSED
