"""Sets up a cluster of several hosts and looks after it: credentials, the broker, the database and their units."""

from typing import NamedTuple


class Finding(NamedTuple):
    """One line of `qyard doctor`. It has a remedy if something is wrong."""

    text: str
    remedy: str = ""


class SetupError(Exception):
    """What is wrong, and how to mend it."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.hint = hint
