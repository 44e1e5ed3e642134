"""Reads a job script, and finds the directives in it."""

import os
from codecs import BOM_UTF8

from qyard.client.options import UsageError
from qyard.model import bounds, errors
from qyard.model.errors import PbsError


def read_script(source: str | int) -> bytes:
    """From a path or a descriptor. Raises OSError."""
    script = bytearray()
    with open(source, "rb", buffering=0, closefd=isinstance(source, str)) as file:
        # In pieces, since a job that calls qsub may have less address space than the limit.
        while piece := os.read(file.fileno(), 1 << 16):
            script += piece
            if len(script) > bounds.SCRIPT_BYTES:
                raise PbsError(errors.JOBSCRIPTMAXSIZE, f"a script may hold at most {bounds.SCRIPT_BYTES >> 20} MiB")
    return bytes(script)


def clean_script(script: bytes) -> bytes:
    """The script as a shell needs it. Its first line tells how its lines end: other carriage returns are data."""
    script = script.removeprefix(BOM_UTF8)
    first_end = script.find(b"\n")
    if script.find(b"\0", 0, len(script) if first_end < 0 else first_end) >= 0:
        hint = "save a script as UTF-8, not UTF-16. To run a program, write: qsub -- PROGRAM"
        raise UsageError("file must be an ascii script", hint, status=1)
    if first_end < 0:
        return script.replace(b"\r", b"\n")
    return script.replace(b"\r\n", b"\n") if script[first_end - 1 : first_end] == b"\r" else script


def directives(script: bytes, prefix: str) -> list[str]:
    """What follows the prefix on each line before the first command. A closing backslash continues a line."""
    found: list[list[str]] = []
    at, continued = 0, False
    while prefix and at < len(script):
        end = script.find(b"\n", at)
        end = len(script) if end < 0 else end
        line = script[at:end].decode("utf-8", "surrogateescape").strip()
        if continued or _is_directive(line, prefix):
            if not continued:
                found.append([])
            continued = line.endswith("\\") and not line.endswith("\\\\")
            found[-1].append(line.removeprefix(prefix)[: -1 if continued else None].lstrip())
        elif line and line[0] != "#" and (at or line[0] != ":"):
            break
        at = end + 1
    return [_joined(parts) for parts in found]


def _is_directive(line: str, prefix: str) -> bool:
    following = line[len(prefix) : len(prefix) + 1]
    return line.startswith(prefix) and (following.isspace() or following == "-")


def _joined(parts: list[str]) -> str:
    return "".join([" " + part if part.startswith("-") else part for part in parts]).strip()
