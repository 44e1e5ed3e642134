"""A copy of the cluster's configuration in memory, on which the server's own rules judge each request."""

import time

from qyard.client import fields
from qyard.client.connection import Connection, raise_refusal
from qyard.client.ifl.calls import Call
from qyard.client.protocol import Unreachable
from qyard.commands.qyard.import_.directives import ORDER
from qyard.model.errors import PbsError
from qyard.model.request import MANAGER, SET, Caller, Request
from qyard.rules.cluster import manage
from qyard.server.accounts import Accounts
from qyard.store.database import Sqlite
from qyard.store.store import Store


class Rehearsal:
    """It begins as a new cluster."""

    def __init__(self, server_name: str) -> None:
        self.state = Store(Sqlite(":memory:"), server_name, Accounts(), time.time()).state
        self._caller = Caller("root", server_name, MANAGER, root=True)

    def manage(self, call: Call, data: bytes = b"") -> PbsError | None:
        request = Request(self._caller, call.verb, call.targets, call.options, call.changes or [], data)
        try:
            for name in manage.targets(self.state, request):
                manage.manage(self.state, request, name)
        except PbsError as error:
            return error
        finally:
            self.state.effects.clear()
        return None

    def copy(self, connection: Connection) -> None:
        """Take on the settings of a running cluster. Raises Unreachable."""
        found = {kind: _settings(connection, kind) for kind in ORDER}
        for name in list(self.state.queues):
            self.manage(Call("manage", [name], {"command": "delete", "kind": "queue"}))
        for kind, objects in found.items():
            command = "set" if kind in ("server", "sched") else "create"
            for name, own in objects:
                changes = [(key, SET, text) for field in own for _, key, text in fields.flatten(field)]
                self.manage(Call("manage", [name], {"command": command, "kind": kind}, changes))


def _settings(connection: Connection, kind: str) -> list[tuple[str, list[str]]]:
    try:
        return list(fields.objects(connection.status(kind, [], {"settable": "1"}, raise_refusal)))
    except Unreachable:
        raise
    except PbsError:
        return []  # Only root sees hooks.
