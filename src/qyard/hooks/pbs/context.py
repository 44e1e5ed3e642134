"""What the pbs module knows of its worker and of the run under way."""

import os
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from qyard.client import fields
from qyard.client.connection import Connection
from qyard.home import Home
from qyard.hooks.events import Event, Line, Verdict, texts_of
from qyard.model.hook import Hook, Texts
from qyard.model.resources import Catalog


class Run:
    def __init__(self, home: Home, hook: Hook, event: Event) -> None:
        self.home = home
        self.hook = hook
        self.event = event
        self.as_user = False
        self.verdict = Verdict()
        self.decided = False
        # The members of pbs.event() that the hook has asked for, and the objects that it has had from the server.
        self.members: dict[str, Any] = {}
        self.known: dict[tuple[str, str], Any] = {}

    def status(self, kind: str, names: list[str], options: Texts, conditions: Texts) -> Iterator[tuple[str, Texts]]:
        """The server is asked as any command would ask it, and only when the hook wants to know."""
        tests = [(name, "eq", text) for name, text in conditions.items()]
        pages = list(_connection(self.home, os.getpid()).status(kind, names, options, lambda _: None, tests))
        return ((name, texts_of(found)) for name, found in fields.objects(pages))


@cache
def _connection(home: Home, pid: int) -> Connection:
    """It stays open from run to run, but a fork has its own."""
    return Connection(home=home)


send: Callable[[Line], None]
run: Run
catalog = Catalog()
