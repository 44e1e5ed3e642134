"""What the pbs module knows of its worker and of the run under way."""

from collections.abc import Callable, Iterator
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
        self._connection: Connection | None = None

    def status(self, kind: str, names: list[str], options: Texts, conditions: Texts) -> Iterator[tuple[str, Texts]]:
        """The server is asked as any command would ask it, and only when the hook wants to know."""
        self._connection = self._connection or Connection(home=self.home)
        tests = [(name, "eq", text) for name, text in conditions.items()]
        pages = list(self._connection.status(kind, names, options, lambda _: None, tests))
        return ((name, texts_of(found)) for name, found in fields.objects(pages))

    def close(self) -> None:
        if self._connection:
            self._connection.close()


send: Callable[[Line], None]
run: Run
catalog = Catalog()
