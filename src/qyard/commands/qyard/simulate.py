"""`qyard simulate`: try policies on a workload of the past."""

import os

from qyard.client.options import Arguments, Command, Option, UsageError, illegal
from qyard.commands.qmgr import files
from qyard.commands.qmgr.language import Unreadable
from qyard.commands.shared.console import complain, write

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from qyard.simulate.replay import Outcome
    from qyard.simulate.report import Report
    from qyard.simulate.setups import Setting, Setup
    from qyard.simulate.workload import Workload

COMMAND = Command(
    "qyard simulate",
    "Replay a Standard Workload Format trace, or PBS accounting logs, under one policy or several.",
    ["TRACE... [--policy POLICY]... [--qmgr FILE] [--cpus N] [--json] [--html FILE]"],
    [
        Option("--policy", "POLICY", "easy (the default), fcfs, responsive, a sched_config file or a folder with one"),
        Option("--qmgr", "FILE", "qmgr directives that apply under every policy, as from `print server`"),
        Option("--cpus", "N", "replay on a pool of so many CPUs, not on the trace's own machine"),
        Option("--json", "", "print the figures as JSON"),
        Option("--html", "FILE", "also write a page with plots"),
    ],
)
# In a policy's folder: directives for that policy alone.
_OWN_SETTINGS = "qmgr"


def perform(arguments: Arguments) -> int:
    import json

    from qyard.simulate.page import page
    from qyard.simulate.workload import BadInput

    if not arguments.operands:
        raise UsageError("name a trace, or accounting logs")
    target = arguments.get("--html")
    if target and os.path.realpath(target) in map(os.path.realpath, arguments.operands):
        raise illegal("--html", "the page would overwrite the trace")
    try:
        report = _simulate(arguments)
    except BadInput as error:
        raise UsageError(str(error), status=1) from None
    for note in report.notes:
        complain(f"{COMMAND.name}: {note}")
    write(json.dumps(report.data(), indent=2) + "\n" if "--json" in arguments else report.table())
    if "--html" in arguments:
        with open(target, "w", encoding="utf-8") as file:
            file.write(page(report))
    return 0


def _simulate(arguments: Arguments) -> "Report":
    from qyard.simulate.reading import read_workload
    from qyard.simulate.report import Report

    cpus = arguments.number("--cpus", 1, 1) if "--cpus" in arguments else 0
    setups = _setups(arguments)
    if cpus and any(setup.creates_nodes for setup in setups):
        raise illegal("--cpus", "the qmgr directives create nodes, which are the machine")
    workload = read_workload(arguments.operands)
    if cpus and workload.hosts:
        raise illegal("--cpus", "jobs from accounting logs need hosts: add or change nodes with --qmgr")
    real_cpus, workload.cpus = workload.cpus, cpus or workload.cpus
    return Report.of(workload, _replay_all(workload, setups), real_cpus)


def _setups(arguments: Arguments) -> "list[Setup]":
    from qyard.simulate.setups import find_setup

    policies = arguments.every("--policy")
    names = [name for text in policies for name in ([text] if os.path.exists(text) else text.split(","))]
    common = [setting for path in arguments.every("--qmgr") for setting in _settings(path)]
    setups = [find_setup(name) for name in dict.fromkeys(names or ["easy"])]
    for setup in setups:
        own = os.path.join(setup.folder, _OWN_SETTINGS)
        setup.settings = [*common, *(_settings(own) if setup.folder and os.path.isfile(own) else ())]
    return setups


def _settings(path: str) -> "Iterator[Setting]":
    from qyard.simulate.setups import Setting

    for number, _, directive in files.read(path, lambda name: False):
        if isinstance(directive, Unreadable):
            raise UsageError(f"{path}:{number}: {directive.lines[0]}", directive.hint, status=1)
        if directive.command not in ("create", "set", "unset", "delete", "import"):
            raise UsageError(f"{path}:{number}: only create, set, unset and delete apply to a replay", status=1)
        yield Setting(f"{path}:{number}", directive.command, directive.kind, directive.names, directive.changes)


def _replay_all(workload: "Workload", setups: "list[Setup]") -> "list[Outcome]":
    from qyard.simulate.replay import replay

    if not os.isatty(2):
        return [replay(workload, setup) for setup in setups]
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    from qyard.model.text import printable

    outcomes = []
    with Progress(console=Console(stderr=True), transient=True, refresh_per_second=5) as bars:
        for setup in setups:
            bar = bars.add_task(escape(printable(setup.name)), total=len(workload.jobs))
            outcomes.append(replay(workload, setup, lambda done: bars.update(bar, completed=done)))  # noqa: B023
            bars.update(bar, completed=len(workload.jobs))
    return outcomes
