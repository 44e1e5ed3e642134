import os

from qyard.client.options import Arguments, Command, Option, UsageError
from qyard.commands.shared.console import run
from qyard.commands.shared.tasks import Tasks, options_first

COMMAND = Command(
    "pbs_attach",
    "Make a session on this host part of a job, to be counted, limited and ended with it.",
    ["[-j JOB] -p PID", "[-j JOB] [-P] [-s] PROGRAM [ARGUMENT...]"],
    [
        Option("-j", "JOB", "by default PBS_JOBID, or else your only job on this host"),
        Option("-p", "PID", "the session of this process, and not that of pbs_attach"),
        Option("-P", "", "the session of the parent of pbs_attach too"),
        Option("-s", "", "run the program in a new session"),
        Option("-m", "PORT", "a MoM listens on no port", refused=True),
    ],
)


def main(arguments: list[str]) -> int:
    return run(COMMAND, options_first(COMMAND, arguments), _attach, error_status=1)


def _attach(arguments: Arguments) -> int:
    words, pid = arguments.operands, arguments.number("-p", 1, 1)
    if ("-p" in arguments) == bool(words) or ("-p" in arguments and arguments.among("Ps")):
        raise UsageError(hint="give either -p, or a program with -P and -s as needed")
    if "-s" in arguments:
        if child := os.fork():
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            return status if status >= 0 else 128 - status
        os.setsid()
    pids = [os.getpid(), *[os.getppid()] * ("-P" in arguments)] if words else [pid]
    tasks = Tasks(COMMAND.name, arguments.get("-j", os.environ.get("PBS_JOBID", "")))
    if any(tasks.wait(tasks.start("", pid=one)) for one in pids):
        return 1
    tasks.leave()
    if words:
        import signal

        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the program would too.
        try:
            os.execvp(words[0], words)
        except OSError as error:
            raise UsageError(f"{words[0]}: {error.strerror}", status=1) from None
    return 0
