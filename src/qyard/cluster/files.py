"""Writes settings and secrets so that a crash leaves the old file or the new, and no secret is ever open to others."""

import os
import re
import sys
import tempfile

from qyard.home import Home, read_lines


def write(path: str, text: str, mode: int = 0o600, group: int = -1) -> None:
    descriptor, draft = tempfile.mkstemp(dir=os.path.dirname(path), prefix=".draft")
    with open(descriptor, "w", encoding="utf-8", errors="surrogateescape") as file:
        os.fchown(descriptor, -1, group)
        os.fchmod(descriptor, mode)
        file.write(text)
        file.flush()
        os.fsync(descriptor)
    os.rename(draft, path)
    sync(os.path.dirname(path))


def sync(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def read(path: str) -> str:
    return "\n".join(read_lines(path))


def make_folder(conf_file: str) -> str:
    """Root's cluster serves everyone, and anyone else's is personal."""
    os.makedirs(folder := os.path.dirname(conf_file), 0o700 if os.getuid() else 0o755, exist_ok=True)
    return folder


def set_in_conf(conf_file: str, settings: dict[str, str]) -> Home:
    """The other lines of pbs.conf stay as they are. A new one makes its folder a home."""
    if os.path.exists(conf_file):
        old = read_lines(conf_file)
    else:
        old, settings = [], settings | {"PBS_HOME": make_folder(conf_file), "PBS_EXEC": sys.prefix}
    kept = [line for line in old if line and re.split(r"\s*=", line.strip())[0] not in settings]
    lines = [*kept, *(f"{name}={value}" for name, value in settings.items())]
    write(conf_file, "".join(f"{line}\n" for line in lines), 0o644)
    return Home(conf_file)
