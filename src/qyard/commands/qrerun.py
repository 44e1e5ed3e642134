from qyard.client.options import Arguments, Command, Option
from qyard.commands.shared.console import run
from qyard.commands.shared.targets import on_jobs, switches

COMMAND = Command(
    "qrerun",
    "Stop running jobs and queue them again.",
    ["[-W force] JOB..."],
    [Option("-W", "force", "even if the job's host is down, or the job is not rerunnable", choices=("force",))],
)


def main(arguments: list[str]) -> int:
    return run(COMMAND, arguments, _rerun)


def _rerun(arguments: Arguments) -> int:
    return on_jobs(COMMAND, arguments.operands, "rerun", switches(force="-W" in arguments))
