"""Turns a job's script or executable into the program to start.

A login shell reads the profiles and then becomes the script's interpreter, so signals reach the script itself.
"""

import errno
import os
from typing import NamedTuple

from qyard.keeper.plan import Payload

_BOURNE_SHELLS = {"sh", "ash", "bash", "dash", "ksh", "ksh93", "mksh", "zsh"}
# These are login shells only if they have no arguments, so they get their orders on standard input.
_C_SHELLS = {"csh", "tcsh"}
_SHELLS = _BOURNE_SHELLS | _C_SHELLS
_NO_SHELLS = {"nologin", "false"}
# A profile may set a PATH that lacks the PBS commands, whose folder comes as $1.
_BOURNE_HANDOVER = 'command -v qsub >/dev/null || PATH=${PATH-}:$1; shift; exec "$@"'


class Command(NamedTuple):
    program: str
    arguments: list[str]
    input: str = ""


def clean_script(text: str) -> bytes:
    """Without a byte-order mark or CRLF line ends, unless the script carries binary data."""
    script = text.encode("latin-1").removeprefix(b"\xef\xbb\xbf")
    return script if b"\0" in script else script.replace(b"\r\n", b"\n")


def _shell(payload: Payload, login_shell: str) -> str:
    shell = payload["shell"] or login_shell
    return "/bin/sh" if os.path.basename(shell) in _NO_SHELLS else shell


def for_terminal(payload: Payload, login_shell: str) -> Command:
    shell = _shell(payload, login_shell)
    return Command(shell, [f"-{os.path.basename(shell)}"])


def for_script(script: bytes, path: str, payload: Payload, login_shell: str) -> Command:
    shell = _shell(payload, login_shell)
    first_line = script[:4096].partition(b"\n")[0]
    interpreter = os.fsdecode(first_line[2:]).strip().split(None, 1) if first_line.startswith(b"#!") else []
    words = [*(interpreter or [shell]), path]
    login = next(choice for choice in (shell, login_shell, "/bin/sh") if os.path.basename(choice) in _SHELLS)
    name = os.path.basename(login)
    if name in _C_SHELLS:
        commands, *quoted = (_c_quoted(word) for word in [payload["commands"], *words])
        return Command(login, [f"-{name}"], f"set path = ($path:q {commands})\nexec {' '.join(quoted)} </dev/null\n")
    return Command(login, [name, "-l", "-c", _BOURNE_HANDOVER, name, payload["commands"], *words])


def as_input(command: Command) -> str:
    """What makes another shell, reading it on standard input, start the script of `for_script`."""
    words = command.arguments[command.arguments.index(_BOURNE_HANDOVER) + 3 :] if not command.input else []
    quoted = " ".join(["'" + word.replace("'", "'\\''") + "'" for word in words])
    return command.input or f"exec {quoted} </dev/null\n"


def _c_quoted(word: str) -> str:
    return "'" + word.replace("'", "'\\''").replace("!", "\\!") + "'"


def locate(program: str, environment: dict[str, str]) -> str:
    if "/" in program:
        return program
    for folder in environment.get("PATH", os.defpath).split(":"):
        if os.access(path := os.path.join(folder or ".", program), os.X_OK) and not os.path.isdir(path):
            return path
    raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
