from qyard.client.options import Arguments, Command, Option, illegal
from qyard.client.syntax import is_digits
from qyard.commands.shared.console import run
from qyard.commands.shared.targets import Targets, switches

COMMAND = Command(
    "qdel",
    "Delete jobs, subjobs or ranges of subjobs. A running job gets SIGTERM, then SIGKILL.",
    ["[-W force|suppress_email=N] [-x] JOB..."],
    [
        Option("-W", "HOW", "force: even if the job's host is down; suppress_email=N: mail for N jobs only, -1 none"),
        Option("-x", "", "delete the job's history too"),
    ],
)


def main(arguments: list[str]) -> int:
    return run(COMMAND, arguments, _delete)


def _delete(arguments: Arguments) -> int:
    force, mails = False, 0
    for how in arguments.every("-W"):
        name, _, count = how.partition("=")
        if name == "suppress_email" and is_digits(count.removeprefix("-")):
            mails = int(count[:18])
        elif how == "force":
            force = True
        else:
            raise illegal("-W", "-W takes force or suppress_email=N")
    targets = Targets(COMMAND.name, arguments.operands)
    jobs = targets.names
    mailed = max(mails, 0) if mails else len(jobs)
    for some, nomail in ((jobs[:mailed], False), (jobs[mailed:], True)):
        targets.names = some
        targets.report(targets.ask("delete", switches(force=force, history="-x" in arguments, nomail=nomail)))
    return targets.status
