import os

from qyard.client.connection import Connection
from qyard.client.job_options import QSUB as COMMAND
from qyard.client.options import Arguments, UsageError
from qyard.client.script import read_open_script, read_script
from qyard.client.submission import DirectiveError, Layer, Submission
from qyard.commands.shared.console import complain, run, write

_INTERRUPTED = 2
_NEVER_RAN = 3


def main(arguments: list[str]) -> int:
    return run(COMMAND, arguments, _submit_or_explain)


def _submit_or_explain(arguments: Arguments) -> int:
    try:
        return _submit(arguments)
    except DirectiveError as error:
        complain(error.message and f"qsub: {error.message}")
        complain(f"qsub: directive error: {error.directive}", error.hint)
        return error.status


def _submit(arguments: Arguments) -> int:
    command = arguments.after or []
    scripts = arguments.operands[: len(arguments.operands) - len(command)]
    if arguments.after == [] or len(scripts) + bool(command) > 1 or (scripts and scripts[0] != arguments.words[-1]):
        raise UsageError(hint="end with one script, or with -- and a program. A script takes no arguments: use -v")
    asked = Layer()
    asked.take(arguments)
    if arguments.words:
        asked.attributes["Submit_arguments"] = " ".join(arguments.words)
    path = scripts[0] if scripts and scripts[0] != "-" else ""
    submission = Submission(asked, b"" if command else _script(path), path, command)

    def announce(job_id: str) -> None:
        if not submission.is_quiet:
            write(job_id + "\n")

    try:
        outcome = submission.send(Connection(arguments.get("-q").partition("@")[2]), announce)
    except KeyboardInterrupt:
        if not submission.job_id:
            raise
        complain(f"qsub: wait for job {submission.job_id} interrupted by signal 2")
        return _INTERRUPTED
    return _exit_status(submission.job_id, *outcome) if submission.blocks else 0


def _script(path: str) -> bytes:
    if not path:
        if os.isatty(0):
            complain("Job script will be read from standard input. Submit with CTRL+D.")
        return read_open_script(0)
    try:
        return read_script(path)
    except IsADirectoryError:
        raise UsageError("script not a file", status=1) from None
    except OSError as error:
        raise UsageError(f"script file: {path}: {error.strerror}", status=1) from None


def _exit_status(job_id: str, status: str, reason: str = "") -> int:
    if reason:
        complain(f"qsub: {job_id} {reason}")
    if not status:
        return _NEVER_RAN
    return int(status) & 0xFF or int(status != "0")
