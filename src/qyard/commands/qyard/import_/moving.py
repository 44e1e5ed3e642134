"""The course of an import: read everything, set the settings, then check the files and put them in place."""

import os
import signal
from functools import partial

from qyard import home as paths
from qyard.client.connection import Connection
from qyard.client.ifl.calls import Call
from qyard.client.options import UsageError
from qyard.client.protocol import Unreachable
from qyard.commands.qyard.import_ import directives, files
from qyard.commands.qyard.import_.rehearsal import Rehearsal
from qyard.commands.qyard.import_.report import Place, Report
from qyard.commands.qyard.import_.sources import Sources
from qyard.commands.shared.admin import parts
from qyard.commands.shared.console import complain
from qyard.home import Home
from qyard.model.errors import PbsError


def move_in(named: list[str], is_dry: bool) -> Report:
    report, sources = Report(), Sources()
    for path in named:
        sources.add(path, report)
    connection, rehearsal = _cluster(is_dry)
    steps = [step for path in sources.resource_lists for step in directives.read_resource_list(path)]
    steps += [step for path in sources.dumps for step in directives.read_dump(path, connection, report)]
    dumped = {name for step in steps if step.directive.kind == "hook" for name in step.directive.names}
    for hook in sources.hooks.keys() - dumped:
        report.leave(Place(sources.hooks[hook]), "a hook comes only through qmgr's `print hook`")
    if is_dry:
        directives.carry_out(steps, rehearsal.manage, report)
    else:
        _require_own(connection.home, sources)
        directives.carry_out(steps, partial(_manage, connection), report)
        rehearsal.copy(connection)
    contents = {name: files.checked(name, path, rehearsal.state, report) for name, path in sources.files.items()}
    if contents and not is_dry:
        for name, content in contents.items():
            files.install(connection.home, name, content)
        for pid in parts.running(connection.home).values():
            os.kill(pid, signal.SIGHUP)
        if connection.home.role == paths.HEAD:
            connection.request("reread")  # The leader may be on another head.
    return report


def _cluster(is_dry: bool) -> tuple[Connection, Rehearsal]:
    try:
        connection = Connection()
        connection.open()
    except Unreachable:
        if not is_dry:
            raise
        complain("qyard is not running, so this is checked against a new cluster")
        return Connection(home=Home(os.devnull)), Rehearsal(os.uname().nodename)
    rehearsal = Rehearsal(connection.server_name)
    if is_dry:
        rehearsal.copy(connection)
    return connection, rehearsal


def _require_own(home: Home, sources: Sources) -> None:
    if sources.files and not os.access(home.path(paths.SCHED_PRIV), os.W_OK):
        raise UsageError(f"cannot write in {home.root}", "import files as the user who started the cluster", status=1)


def _manage(connection: Connection, call: Call, data: bytes) -> PbsError | None:
    return next(iter(connection.request_each(call.verb, call.targets, call.options, call.changes or [], data)), None)
