"""Reads dumps and resourcedef files as qmgr's directives, and carries those out."""

from collections.abc import Callable, Iterator
from itertools import groupby
from typing import NamedTuple

from qyard.client.connection import Connection
from qyard.client.ifl.calls import Call
from qyard.commands.qmgr import dump, language
from qyard.commands.qmgr.language import Directive, Unreadable
from qyard.commands.qmgr.session import Session
from qyard.commands.qmgr.source import Source
from qyard.commands.qyard._importing.report import Place, Report
from qyard.home import read_lines
from qyard.model.errors import PbsError
from qyard.mom.definitions import significant_lines

# Makes a request with its data, and returns the refusal if there is one.
Manage = Callable[[Call, bytes], PbsError | None]
# Each kind may name objects of those before it.
ORDER = ("resource", "queue", "server", "sched", "node", "hook")


class Step(NamedTuple):
    place: Place
    directive: Directive
    content: bytes = b""


class _File(Source):
    def __init__(self, path: str) -> None:
        super().__init__()
        self._lines = read_lines(path)
        self.number = 0

    def _read(self, prompt: str) -> str | None:
        self.number += 1
        return self._lines[self.number - 1] + "\n" if self.number <= len(self._lines) else None


def read_dump(path: str, connection: Connection, report: Report) -> Iterator[Step]:
    source, limits = _File(path), dump.LimitMerger()
    session = Session(connection, source, quiet=True)
    while (line := source.line()) is not None:
        number = source.number
        for text in language.statements(line, source.line):
            place = Place(path, number, text)
            try:
                directive = session.parse(text)
                content = session.content_of(directive) if directive.command == "import" else b""
            except Unreadable as error:
                report.leave(place, error.hint or error.lines[0].removeprefix("qmgr: "))
                continue
            except OSError as error:
                report.leave(place, f"{error.filename}: {error.strerror}")
                continue
            limits.merge(directive)
            if reason := _unfit(directive):
                report.leave(place, reason)
            elif not dump.is_cgroups_hook(directive):
                yield Step(place, directive, content)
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
    error = manage(_call(step.directive), step.content)
    if error and dump.exists_already(step.directive, error.code):
        return manage(_call(step.directive, "set"), b"")
    return error
