"""Reads the scheduler's files from a folder."""

import os

from qyard.home import read_lines
from qyard.sched.config import FILES


def read_files(folder: str) -> dict[str, list[str]]:
    """The lines of those that exist."""
    return {name: read_lines(path) for name in FILES if os.path.exists(path := os.path.join(folder, name))}
