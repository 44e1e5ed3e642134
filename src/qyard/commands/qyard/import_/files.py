"""Checks configuration files with the readers that will use them, and puts them in place."""

import os
import shutil
from collections.abc import Iterator

from qyard import home as paths
from qyard.commands.qyard.import_.report import Place, Report
from qyard.commands.qyard.import_.sources import PROGRAMS
from qyard.home import Home, read_lines
from qyard.model.errors import PbsError
from qyard.model.state import State
from qyard.mom import config as mom_config
from qyard.mom import definitions, folders
from qyard.rules.cluster import vnodes
from qyard.sched.config import read_policy

# A line's number, and why it cannot be honoured: empty if it is dropped because it asks for nothing.
Faults = Iterator[tuple[int, str]]
_WITHOUT_EFFECT = ("$clienthost", "$restrict_user_maxsysid")
_KEPT = ".before-import"


def checked(name: str, path: str, state: State, report: Report) -> bytes:
    """The file's new content, in which each line that cannot be honoured is a comment."""
    report.files[path] = name
    if name in PROGRAMS:
        with open(path, "rb") as file:
            return file.read()
    lines = read_lines(path)
    marked = lines.copy()
    for number, reason in _faults(name, path, state):
        marked[number - 1] = f"# Not carried over: {lines[number - 1]}"
        if reason:
            report.leave(Place(path, number, " ".join(lines[number - 1].split())), reason)
    return os.fsencode("\n".join(marked))


def _faults(name: str, path: str, state: State) -> Faults:
    if name.startswith(paths.SCHED_PRIV):
        for complaint in read_policy({os.path.basename(name): read_lines(path)}, state.catalog)[1]:
            _, line, reason = complaint.split(":", 2)
            yield int(line), reason.strip()
        return
    lines = definitions.significant_lines(path)
    header = lines[:1] if definitions.defines_vnodes(lines) else []
    for number, text in lines[len(header) :]:
        if name == folders.ENVIRONMENT:
            if not text.partition("=")[0].strip().isidentifier():
                yield number, "it is not of the form NAME=VALUE"
        elif text.lower().startswith(_WITHOUT_EFFECT):
            yield number, ""
        elif reason := _fault_for_mom([*header, (number, text)], state):
            yield number, reason


def _fault_for_mom(lines: definitions.Lines, state: State) -> str:
    config = mom_config.Config()
    try:
        mom_config.apply_lines("", lines, config)
        for typed in config.vnodes.values():
            for key, text in typed.items():
                vnodes.read_reported(state, key, text)
    except definitions.ConfigError as error:
        return str(error).partition("] ")[2]
    except PbsError as error:
        return error.hint or error.message
    return "qyard's MoM has no such directive" if config.warnings else ""


def install(home: Home, name: str, content: bytes) -> None:
    """The file that was there before the first import is kept beside it, hidden."""
    folder, base = os.path.split(path := home.path(name))
    os.makedirs(folder, exist_ok=True)
    if os.path.exists(path) and not os.path.exists(kept := os.path.join(folder, f".{base}{_KEPT}")):
        shutil.copy2(path, kept)
    folders.replace(path, content)
    if name in PROGRAMS:
        os.chmod(path, 0o700)
