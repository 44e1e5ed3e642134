"""Manual pages, in roff."""

import re
from collections.abc import Iterable

from qyard import __version__
from qyard.client.options import Command
from qyard.commands import qyard
from qyard.commands.shared.guides import catalogue

_ESCAPES = str.maketrans({"\\": r"\e", "-": r"\-", "'": r"\(aq", "`": r"\(ga", "^": r"\(ha", "~": r"\(ti", "\n": " "})
_ENVIRONMENT = {
    "PBS_CONF_FILE": "The file that says where the cluster is. Without it, the first of ~/.config/qyard/pbs.conf, "
    "/etc/qyard/pbs.conf and /etc/pbs.conf.",
    "PBS_DEFAULT, PBS_SERVER": "If set, must name that cluster's server.",
}


def pages() -> dict[str, str]:
    """By file name."""
    pbs, own = catalogue.pbs_commands(), catalogue.subcommands()
    return {"qyard.1": _overview(pbs, own)} | {f"{_title(command)}.1": _page(command) for command in (*pbs, *own)}


def _title(command: Command) -> str:
    return command.name.replace(" ", "-")


def _page(command: Command) -> str:
    options = [
        (f"{_bold(option.flag)} {_arguments(option.value)}".rstrip(), option.description)
        for option in command.options.values()
    ]
    return _document(
        _title(command),
        command.brief,
        {
            "SYNOPSIS": _synopsis(command.name, command.forms),
            "DESCRIPTION": [_prose(command.summary)],
            "OPTIONS": _entries(options),
            "SEE ALSO": [_bold("qyard") + "(1), for the other commands and for how they find the cluster."],
        },
    )


def _overview(pbs: list[Command], own: list[Command]) -> str:
    def index(commands: list[Command]) -> list[str]:
        return _entries((_bold(_title(command)) + "(1)", command.brief) for command in commands)

    return _document(
        "qyard",
        qyard.SUMMARY,
        {
            "SYNOPSIS": _synopsis("qyard", ["SUBCOMMAND [ARGUMENT...]"]),
            "SUBCOMMANDS": index(own),
            "PBS COMMANDS": index(pbs),
            "ENVIRONMENT": _entries((_bold(name), text) for name, text in _ENVIRONMENT.items()),
        },
    )


def _document(title: str, brief: str, sections: dict[str, list[str]]) -> str:
    lines = [f'.TH {_text(title.upper())} 1 "" "qyard {__version__}" "qyard manual"', ".nh", ".ad l"]
    lines += [".SH NAME", _text(f"{title} - {brief[0].lower()}{brief[1:].rstrip('.')}")]
    for heading, body in sections.items():
        lines += [f".SH {heading}", *body]
    return "\n".join([*lines, ""])


def _synopsis(name: str, forms: list[str]) -> list[str]:
    hanging = f".HP {len(name) + 1}"
    each = [line for form in (*forms, "--help | --version") for line in (hanging, f"{_bold(name)} {_arguments(form)}")]
    return [".PD 0", *each, ".PD"]


def _entries(rows: Iterable[tuple[str, str]]) -> list[str]:
    return [line for term, text in rows for line in (".TP", term, _prose(text))]


def _text(text: str) -> str:
    return text.translate(_ESCAPES)


def _bold(text: str) -> str:
    return rf"\fB{_text(text)}\fR"


def _arguments(text: str) -> str:
    """Words in capitals stand for what the user supplies."""
    return re.sub(r"(?<![\w-])[A-Z][A-Z_]*\b", r"\\fI\g<0>\\fR", _text(text))


def _prose(text: str) -> str:
    """What is in backquotes is to be typed. The zero-width start keeps a leading dot from being a request."""
    return r"\&" + "".join(_bold(part) if place % 2 else _text(part) for place, part in enumerate(text.split("`")))
