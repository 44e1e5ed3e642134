import os

from qyard.client.connection import Connection
from qyard.client.options import Arguments, Command, Option, UsageError
from qyard.commands.shared.console import run
from qyard.model import errors
from qyard.model.errors import PbsError

COMMAND = Command(
    "pbs_release_nodes",
    "Give back some of a running job's hosts. The one that runs its script stays.",
    ["[-j JOB] HOST_OR_VNODE...", "[-j JOB] -a", "[-j JOB] -k COUNT", "[-j JOB] -k select=CHUNKS"],
    [
        Option("-j", "JOB", "the job or subjob, by default PBS_JOBID"),
        Option("-a", "", "release all that can be released"),
        Option("-k", "KEEP", "release all but this many other hosts, or all but those that fit this select"),
    ],
)


def main(arguments: list[str]) -> int:
    return run(COMMAND, arguments, _release)


def _release(arguments: Arguments) -> int:
    if len(arguments.among("ak")) + bool(arguments.operands) != 1:
        raise UsageError(hint="give one of -a, -k and a list of hosts or vnodes")
    if not (job := arguments.get("-j", os.environ.get("PBS_JOBID", ""))):
        raise UsageError("No jobid given", "outside a job, name one with -j", 2)
    options = {"keep": arguments.get("-k")} if "-k" in arguments else {"vnodes": "+".join(arguments.operands)}
    if "-a" in arguments:
        options = {}
    connection = Connection()
    try:
        connection.request("release_nodes", [connection.local(job)], options)
    except PbsError as error:
        if error.code != errors.UNKJOBID:
            raise
        raise PbsError(error.code, error.hint, message=f"{error.message} {job}") from None
    return 0
