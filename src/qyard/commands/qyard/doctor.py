"""`qyard doctor`: what is wrong on this host, and how to mend it."""

import os
import pwd
import shutil
from collections.abc import Iterator

from qyard import home as paths
from qyard.client.connection import Connection, raise_refusal
from qyard.client.fields import columns, rows
from qyard.client.options import Arguments, Command
from qyard.cluster import Finding
from qyard.commands.shared.admin import homes, membership, parts
from qyard.commands.shared.console import write
from qyard.home import Home
from qyard.model.errors import PbsError
from qyard.model.text import printable

COMMAND = Command(
    "qyard doctor",
    "Check this host and its way to the server, and say how to mend what is wrong. Exits with 1 if anything is.",
    ["[--home DIR]"],
    [homes.HOME],
)
_LEAST_SPACE = 200 << 20
_MOST_NAMES = 10


def perform(arguments: Arguments) -> int:
    homes.refuse_operands(arguments)
    wrong = False
    for finding in _findings(homes.existing(arguments)):
        write(f"{'WRONG' if finding.remedy else 'ok':7}{printable(finding.text)}\n")
        if finding.remedy:
            write(f"{'':7}To mend it: {printable(finding.remedy)}\n")
            wrong = True
    return int(wrong)


def _findings(home: Home) -> Iterator[Finding]:
    running = parts.running(home)
    for part in parts.own(home):
        yield (
            Finding(f"The {part} is running") if part in running else Finding(f"The {part} is not running", "qyard up")
        )
    if (free := shutil.disk_usage(home.root).free) < _LEAST_SPACE:
        yield Finding(f"Only {free >> 20} MiB are free in {home.root}", "make room, for the logs and the jobs' files")
    if home.role:
        membership.require_extra()
        from qyard.cluster import checkup

        yield from checkup.findings(home)
        if "mom" in running and not parts.has_leader(home):
            yield Finding("The MoM has no session with a server", f"mend the above, or see {home.path(paths.MOM_LOGS)}")
    if parts.has_leader(home) if home.role else "server" in running:
        try:
            yield from _from_server(home)
        except PbsError as error:
            yield Finding(f"The server does not answer: {error}", "see its log, in server_logs on the head")


def _from_server(home: Home) -> Iterator[Finding]:
    connection = Connection(home=home)

    def table(kind: str, name: str) -> list[list[str]]:
        return list(rows(connection.status(kind, [], columns([name]), raise_refusal), 2))

    if down := [name for name, state in table("node", "state") if "down" in state.lower()]:
        yield Finding(f"Vnodes are down: {_some(down)}", "see `pbsnodes -l`, or run `qyard doctor` on their hosts")
    else:
        yield Finding("The server answers, and no vnode is down")
    if home.runs_jobs or home.role == paths.HEAD:
        owners = {owner.rpartition("@")[0] for _, owner in table("job", "Job_Owner")}
        if missing := sorted(owner for owner in owners if not _has_account(owner)):
            yield Finding(
                f"Users with jobs have no account here: {_some(missing)}", "add them, with the same uid on every host"
            )
        else:
            yield Finding("Every user with a job has an account here")


def _has_account(user: str) -> bool:
    try:
        pwd.getpwnam(user)
    except KeyError:
        return user == str(os.getuid())
    return True


def _some(names: list[str]) -> str:
    return ", ".join(names[:_MOST_NAMES]) + f" and {len(names) - _MOST_NAMES} more" * (len(names) > _MOST_NAMES)
