from qyard.client.connection import Connection
from qyard.client.options import Arguments, Command, Option, UsageError
from qyard.client.protocol import Unreachable
from qyard.commands.shared.console import complain, run, write
from qyard.model.errors import PbsError
from qyard.model.text import printable

COMMAND = Command(
    "pbsfs",
    "Show or change fairshare usage.",
    ["[-p | -t | -g ENTITY | -c ENTITY ENTITY] [-I default]", "-d | -e | -s ENTITY USAGE [-I default]"],
    [
        Option("-p", "", "show the tree as a table (the default)"),
        Option("-t", "", "show the tree as an outline"),
        Option("-g", "", "show one entity in detail"),
        Option("-c", "", "name the one of two entities that goes first"),
        Option("-s", "", "set an entity's usage"),
        Option("-d", "", "decay all usage once, by fairshare_decay_factor"),
        Option("-e", "", "forget the entities that are not in resource_group"),
        Option("-I", "NAME", "the scheduler, which is called default"),
    ],
    usage_status=1,
)
# For each option: the server's command, and the number of operands.
_ACTIONS = {
    "p": ("tree", 0),
    "t": ("tree", 0),
    "g": ("path", 1),
    "c": ("compare", 2),
    "s": ("set", 2),
    "d": ("decay", 0),
    "e": ("trim", 0),
}
_FIELDS = 8


class _Member:
    def __init__(self, fields: list[str]) -> None:
        self.name = printable(fields[0])
        self.number, self.parent, self.depth, self.shares = map(int, fields[1:5])
        self.usage, self.fraction, self.tree_usage = map(float, fields[5:])
        self.per_share = self.usage / self.fraction if self.fraction else -1


def main(arguments: list[str]) -> int:
    return run(COMMAND, arguments, _perform, error_status=1)


def _perform(arguments: Arguments) -> int:
    letters, operands = arguments.among("tpgcsde") or ["p"], arguments.operands
    command, count = _ACTIONS[letter := letters[0]]
    if len(letters) > 1 and letters != ["t", "p"]:
        raise UsageError("give one of -p, -t, -g, -c, -s, -d and -e")
    if len(operands) != count:
        raise UsageError
    if (scheduler := arguments.get("-I", "default")) != "default":
        complain(f"Scheduler {scheduler} does not exist")
        return 1
    options = {"command": command} | ({"usage": operands.pop()} if letter == "s" else {})
    try:
        values = Connection().request("fairshare", operands, options).values
    except Unreachable:
        raise
    except PbsError as error:
        complain(error.message, error.hint)
        return 1
    if letter == "c":
        write(printable(" == ".join(values)) + "\n")
    elif values:
        members = [_Member(values[at : at + _FIELDS]) for at in range(1, len(values), _FIELDS)]
        lines = {"p": _table, "t": _outline, "g": _details}[letter](values[0], members)
        write("".join([f"{line}\n" for line in lines]))
    return 0


def _table(units: str, members: list[_Member]) -> list[str]:
    return [f"Fairshare usage units are in: {units}"] + [
        f"{one.name:10}: Grp: {one.parent:<5}  cgrp: {one.number:<4} Shares: {one.shares:<6} "
        f"Usage: {one.usage:<6.0f} Perc: {100 * one.fraction:6.3f}%"
        for one in members
    ]


def _outline(units: str, members: list[_Member]) -> list[str]:
    return [f"{' ' * (5 * one.depth or 1)}{one.name}({one.number})" for one in members]


def _details(units: str, path: list[_Member]) -> list[str]:
    last = path[-1]
    return [
        f"fairshare entity: {last.name}",
        f"Resgroup\t\t: {last.parent}",
        f"cresgroup\t\t: {last.number}",
        f"Shares\t\t\t: {last.shares}",
        f"Percentage\t\t: {100 * last.fraction:f}%",
        f"fairshare_tree_usage\t: {last.tree_usage:f}",
        f"usage\t\t\t: {last.usage:.0f} ({units})",
        f"usage/perc\t\t: {last.per_share:.0f}",
        "Path from root: ",
        *[
            f"{one.name:10}: {one.number:5} {one.usage:10.0f} / {one.fraction:5.3f} = {one.per_share:.0f}"
            for one in path * (len(path) > 1)
        ],
    ]
