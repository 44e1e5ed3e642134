"""Reads dumps and resourcedef files as qmgr's directives, and carries those out."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby
from typing import NamedTuple

from qyard.client.connection import Connection, names_server
from qyard.client.ifl.calls import Call
from qyard.commands.qmgr import dump, files
from qyard.commands.qmgr.language import Directive, Unreadable
from qyard.commands.qyard.import_.report import Place, Report
from qyard.model.errors import PbsError
from qyard.mom.definitions import significant_lines

# Makes a request with its data, and returns the refusal if there is one.
Manage = Callable[[Call, bytes], PbsError | None]
# Each kind may name objects of those before it.
ORDER = ("resource", "queue", "server", "sched", "node", "hook")


class Step(NamedTuple):
    place: Place
    directive: Directive


def read_dump(path: str, connection: Connection, report: Report) -> Iterator[Step]:
    for number, text, directive in files.read(path, partial(names_server, connection.home)):
        place = Place(path, number, text)
        if isinstance(directive, Unreadable):
            report.leave(place, directive.hint or directive.lines[0].removeprefix("qmgr: "))
        elif reason := _unfit(directive):
            report.leave(place, reason)
        elif not dump.is_cgroups_hook(directive):
            yield Step(place, directive)
        elif dump.enables(directive):
            report.leave(place, dump.CGROUPS_ARE_BUILT_IN)


def _unfit(directive: Directive) -> str:
    if directive.command not in ("create", "set", "unset", "import"):
        return "only create, set, unset and import are taken from a dump"
    if directive.kind not in ORDER:
        return "qyard has no built-in hooks"
    if directive.kind not in ("server", "sched") and not directive.names:
        return f"no {directive.kind} is named"
    if directive.kind == "sched" and set(directive.names) - {"default"}:
        return "qyard has one scheduler, named default"
    return ""


def read_resource_list(path: str) -> Iterator[Step]:
    """A line is a name, then words such as type=long. The type is long if it is left out."""
    for number, text in significant_lines(path):
        name, *words = " ".join(text.split()).replace(" =", "=").replace("= ", "=").split()
        directive = Directive("create")
        directive.kind, directive.names = "resource", [name]
        directive.changes = [("type", "=", "long"), *((w.partition("=")[0], "=", w.partition("=")[2]) for w in words)]
        yield Step(Place(path, number, text), directive)


def carry_out(steps: list[Step], manage: Manage, report: Report) -> None:
    """An object's settings go in one request, and one by one only if that is refused."""
    steps = sorted(steps, key=lambda step: ORDER.index(step.directive.kind))
    for (command, _, _), group in groupby(steps, lambda s: (s.directive.command, s.directive.kind, s.directive.names)):
        together = list(group)
        changes = [change for step in together for change in step.directive.changes]
        all_taken = command == "set" and not manage(_call(together[0].directive)._replace(changes=changes), b"")
        for step in together:
            if not all_taken and (error := _take(step, manage)):
                report.leave(step.place, error.hint or error.message.strip())
            else:
                report.directives[step.place.path] += 1


def _call(directive: Directive, command: str = "") -> Call:
    is_single = directive.kind in ("server", "sched")
    command = command or ("set" if is_single and directive.command == "create" else directive.command)
    options = {"command": command, "kind": directive.kind} | (
        {"content": directive.words[0]} if directive.words else {}
    )
    return Call("manage", [] if is_single else directive.names, options, directive.changes)


def _take(step: Step, manage: Manage) -> PbsError | None:
    error = manage(_call(step.directive), step.directive.content)
    if error and dump.exists_already(step.directive, error.code):
        return manage(_call(step.directive, "set"), b"")
    return error
