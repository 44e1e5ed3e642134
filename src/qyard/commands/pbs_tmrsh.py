from qyard.client.options import Arguments, Command
from qyard.commands.shared.console import run
from qyard.commands.shared.tasks import FAILED, RSH_OPTIONS, options_first, remote_command, run_remotely

COMMAND = Command(
    "pbs_tmrsh",
    "Run a program on one of this job's hosts, and exit with its status.",
    ["[-n] [-l USER] HOST [NAME=VALUE...] PROGRAM [ARGUMENT...]"],
    RSH_OPTIONS,
    usage_status=FAILED,
)


def main(arguments: list[str]) -> int:
    return run(COMMAND, options_first(COMMAND, arguments, 1), _run, error_status=FAILED)


def _run(arguments: Arguments) -> int:
    host, words = remote_command(arguments)
    environment = {}
    while len(words) > 1 and "=" in words[0] and words[0].partition("=")[0].isidentifier():
        name, _, environment[name] = words.pop(0).partition("=")
    return run_remotely(COMMAND.name, host, command=words, environment=environment)
