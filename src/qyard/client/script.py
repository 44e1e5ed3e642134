"""Reads a job script, and finds the directives in it."""

import os

from qyard.client.options import UsageError
from qyard.model import bounds, errors
from qyard.model.errors import PbsError

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_READ_BYTES = 1 << 16


def read_script(path: str) -> bytes:
    """Raises OSError."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return read_open_script(descriptor)
    finally:
        os.close(descriptor)


def read_open_script(descriptor: int) -> bytes:
    parts, size = [], 0
    while part := os.read(descriptor, _READ_BYTES):
        parts.append(part)
        if (size := size + len(part)) > bounds.SCRIPT_BYTES:
            raise PbsError(errors.JOBSCRIPTMAXSIZE, f"a script may hold at most {bounds.SCRIPT_BYTES >> 20} MiB")
    return b"".join(parts)


def clean_script(script: bytes) -> bytes:
    """The script as a shell needs it. Its first line tells how its lines end: other carriage returns are data."""
    script = script.removeprefix(_BYTE_ORDER_MARK)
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
