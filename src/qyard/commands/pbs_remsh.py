import os

from qyard.client.job_options import working_folder
from qyard.client.options import Arguments, Command
from qyard.commands.shared.console import run
from qyard.commands.shared.tasks import FAILED, RSH_OPTIONS, options_first, remote_command, run_remotely

COMMAND = Command(
    "pbs_remsh",
    "Give a command line to a shell on one of this job's hosts, as ssh would. MPI launchers use it.",
    ["[-n] [-l USER] HOST WORD..."],
    RSH_OPTIONS,
    usage_status=FAILED,
)


def main(arguments: list[str]) -> int:
    return run(COMMAND, options_first(COMMAND, arguments, 1), _run, error_status=FAILED)


def _run(arguments: Arguments) -> int:
    """The environment goes along, since the launcher's own helpers may be found only through a module's PATH."""
    host, words = remote_command(arguments)
    shell = os.environ.get("SHELL", "")
    command = [shell if shell.endswith("csh") else "/bin/sh", "-c", " ".join(words)]
    return run_remotely(COMMAND.name, host, command=command, environment=dict(os.environ), directory=working_folder())
