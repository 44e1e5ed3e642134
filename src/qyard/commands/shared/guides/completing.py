"""What may come next on a command line. The placeholders of a table, such as JOB and FILE, say what a word is."""

import os
import re
import shlex

from qyard.client import fields
from qyard.client.connection import Connection
from qyard.client.options import Arguments, Command, Option, UsageError
from qyard.client.protocol import Change
from qyard.commands import qyard
from qyard.commands.shared.guides import catalogue
from qyard.model.errors import PbsError

# Words with their descriptions, or "files" or "folders", which the shell knows best.
Offer = dict[str, str] | str

_PATHS = dict.fromkeys(("FILE", "PATH", "SCRIPT", "TRACE", "PROGRAM", "ARGUMENT", "POLICY", "SHELL"), "files")
_PATHS |= dict.fromkeys(("DIR", "FOLDER"), "folders")
# The kind of object to list, and the attribute that describes one.
_OBJECTS = {
    "JOB": ("job", "Job_Name"),
    "ID": ("job", "Job_Name"),
    "QUEUE": ("queue", "comment"),
    "RESERVATION": ("resv", "Reserve_Name"),
    "HOST": ("host", "state"),
    "VNODE": ("node", "state"),
}


def split(line: str) -> list[str]:
    """The last word is the one being typed, so it may be empty or lack its closing quote."""
    for closing in ("", "'", '"'):
        try:
            *words, last = shlex.split(f"{line}_{closing}")
        except ValueError:
            continue
        return [*words, last[:-1]]
    return [""]


def offer(words: list[str]) -> Offer:
    """For the last of these words."""
    program, *before = words[:-1] or [""]
    program, typed = os.path.basename(program), words[-1]
    found: Offer = {}
    if program == "qyard" and not before:
        found = {name: qyard.load(name).COMMAND.brief for name in qyard.subcommands() if name.startswith(typed)}
        found |= {"--help": "", "--version": ""} if typed[:1] == "-" else {}
    elif program == "qyard" and before[0] in qyard.subcommands():
        found = _next(qyard.load(before[0]).COMMAND, before[1:], typed)
    elif program != "qyard" and program in catalogue.programs():
        found = _next(catalogue.table(program), before, typed)
    return found if isinstance(found, str) else {word: text for word, text in found.items() if word.startswith(typed)}


def _next(command: Command, before: list[str], typed: str) -> Offer:
    try:
        arguments = command.parse(before)
    except UsageError:
        last = before[-1]
        option = command.options.get(last if last[:2] == "--" else last[:1] + last[-1:])
        return _values(option) if option and option.value else {}
    if arguments.after is not None:
        return "files"
    if typed[:1] != "-":
        return _named(_placeholders(command, arguments), history="-x" in arguments)
    flag, equals, _ = typed.partition("=")
    if equals and flag in command.options:
        found = _values(command.options[flag])
        return found if isinstance(found, str) else {f"{flag}={word}": text for word, text in found.items()}
    return {flag: option.help for flag, option in command.options.items() if not option.refused}


def _values(option: Option) -> Offer:
    return dict.fromkeys(option.choices, "") or _named([option.value])


def _placeholders(command: Command, arguments: Arguments) -> list[str]:
    """What the next operand is, in each form of the synopsis that fits the line so far."""
    forms = [form for form in command.forms if form.partition(" ")[0] in arguments]
    forms = forms or [form for form in command.forms if form[:1] != "-"] or command.forms
    given, found = arguments.operands, []
    for wanted in (_operands(command, form) for form in forms):
        if not wanted or (given and wanted[0].islower() and given[0] not in wanted[0].split("|")):
            continue
        if len(given) < len(wanted) or wanted[-1].endswith("..."):
            found.append(wanted[min(len(given), len(wanted) - 1)])
    return found


def _operands(command: Command, form: str) -> list[str]:
    words, found = iter(re.sub(r"\]\.\.\.|[][]", "", form).split()), []
    for word in words:
        if (option := command.options.get(word.rpartition("|")[2])) and option.value:
            next(words, "")
        elif word[0] not in "-|" and word != "OPTION...":
            found.append(word)
    return found


def _named(placeholders: list[str], *, history: bool = False) -> Offer:
    found: dict[str, str] = {}
    for name in dict.fromkeys(name for each in placeholders for name in each.rstrip(".,").split("|")):
        if name in _PATHS:
            return _PATHS[name]
        if name in _OBJECTS:
            found |= _listed(*_OBJECTS[name], history)
        elif name.isalpha() and name.islower():
            found[name] = ""
    return found


def _listed(kind: str, attribute: str, history: bool) -> dict[str, str]:
    """Root is offered everyone's jobs, and others their own."""
    import pwd

    options = fields.columns([attribute]) | ({"history": "1"} if history and kind == "job" else {})
    try:
        mine = kind == "job" and os.geteuid()
        conditions: list[Change] = [("User_List", "eq", pwd.getpwuid(os.geteuid()).pw_name)] if mine else []
        pages = Connection(patient=False).status(kind, [], options, lambda refusal: None, conditions)
        return {row[0]: row[1] for row in fields.rows(pages, 2)}
    except (PbsError, KeyError):
        return {}
