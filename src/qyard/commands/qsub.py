import os

from qyard.client.connection import Connection
from qyard.client.job_options import QSUB as COMMAND
from qyard.client.options import Arguments, UsageError
from qyard.client.script import read_script
from qyard.client.submission import DirectiveError, Layer, Submission
from qyard.client.watching import exit_code
from qyard.commands.shared.console import complain, run, write

_INTERRUPTED = 2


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
    submission = Submission(
        asked, b"" if command or (_is_interactive(asked) and not path) else _script(path), path, command
    )
    connection = Connection(arguments.get("-q").partition("@")[2])

    def announce(job_id: str) -> None:
        if not (submission.is_quiet or submission.is_interactive):
            write(job_id + "\n")

    try:
        outcome = submission.send(connection, announce)
    except KeyboardInterrupt:
        if not submission.job_id:
            raise
        complain(f"qsub: wait for job {submission.job_id} interrupted by signal 2")
        return _INTERRUPTED
    if submission.is_interactive:
        return _interact(connection, submission, bool(command))
    return _exit_status(submission.job_id, *outcome) if submission.blocks else 0


def _is_interactive(asked: Layer) -> bool:
    return asked.attributes.get("interactive", "false").startswith(tuple("tTyY1"))


def _interact(connection: Connection, submission: Submission, has_command: bool) -> int:
    from qyard.commands.shared.terminal import Terminal

    if submission.asks_for_rerun:
        complain("qsub (Warning): Interactive jobs will be treated as not rerunnable")
    status, reason = Terminal(connection, submission.job_id, submission.key, has_command).serve()
    # A shell adds 128 to a fatal signal, where PBS adds 256.
    return _exit_status(submission.job_id, str(int(status) - 128) if int(status or 0) > 256 else status, reason)


def _script(path: str) -> bytes:
    if not path:
        if os.isatty(0):
            complain("Job script will be read from standard input. Submit with CTRL+D.")
        return read_script(0)
    try:
        return read_script(path)
    except IsADirectoryError:
        raise UsageError("script not a file", status=1) from None
    except OSError as error:
        raise UsageError(f"script file: {path}: {error.strerror}", status=1) from None


def _exit_status(job_id: str, status: str, reason: str = "") -> int:
    if reason:
        complain(f"qsub: {job_id} {reason}")
    return exit_code(status)
