"""Turns qstat's operands and filters into status requests."""

from qyard.client import fields
from qyard.client.connection import Connection
from qyard.client.options import Arguments
from qyard.client.protocol import Change, Refusal
from qyard.client.syntax import is_job_id
from qyard.commands.shared.console import complain
from qyard.model import errors
from qyard.model.errors import PbsError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_MALFORMED = 1
_STATES = {"i": "QHWT", "r": "RSUE", "H": "FM"}


class Query:
    """`status` is the exit status so far."""

    def __init__(self, connection: Connection, kind: str, arguments: Arguments) -> None:
        self._connection = connection
        self._kind = kind
        self._arguments = arguments
        self.server_name = connection.server_name
        self.status = 0
        self._requests = self._plan(arguments.operands)
        connection.open()

    def _plan(self, operands: list[str]) -> list[tuple[list[str], list[Change]]]:
        """Targets and conditions. Neighbouring ids share a request."""
        if self._kind == "server":
            for operand in operands:
                self._connection.check_server(operand.removeprefix("@"))
            return [([], [])]
        names = [self._connection.local(operand) for operand in operands] or [""]
        if self._kind == "queue":
            return [([] if "" in names else names, [])]
        if "-E" in self._arguments:
            names.sort(key=_id_order)
        requests: list[tuple[list[str], list[Change]]] = []
        ids: list[str] = []
        for name in dict.fromkeys(names):
            if not name[:1].isdigit():
                requests.append(([name] if name else [], self._conditions()))
                ids = []
            elif not is_job_id(name):
                complain(f"qstat: illegally formed job identifier: {name}")
                self.status = _MALFORMED
            else:
                if not ids:
                    requests.append((ids, []))
                ids.append(name)
        return requests

    def _conditions(self) -> list[Change]:
        conditions = [("job_state", "eq", _STATES[letter]) for letter in self._arguments.among("irH")]
        return conditions + [("User_List", "eq", self._arguments.get("-u"))] * ("-u" in self._arguments)

    def pages(self, columns: list[str] | None = None) -> "Iterator[list[str]]":
        options = fields.columns(columns) if columns else {}
        if self._kind == "job" and self._arguments.among("xH"):
            options["history"] = "1"
        if self._kind == "job" and "-t" in self._arguments:
            options["subjobs"] = "1"
        for targets, conditions in self._requests:
            try:
                for page in self._connection.status(self._kind, targets, options, self._refused, conditions):
                    if "-J" not in self._arguments or (page := self._arrays_in(page, columns)):
                        yield page
            except PbsError as error:
                if error.code != errors.JOBHISTNOTSET:
                    raise
                complain(f"qstat: {error.message}")

    def rows(self, columns: list[str]) -> "Iterator[list[str]]":
        return fields.rows(self.pages(columns), len(columns) + 1)

    def _arrays_in(self, page: list[str], columns: list[str] | None) -> list[str]:
        if columns:
            jobs = list(fields.rows([page], len(columns) + 1))
        else:
            jobs = [[fields.OBJECT + name, *rest] for name, rest in fields.objects([page])]
        subjobs = "-t" in self._arguments
        return [field for job in jobs if "[" in job[0] and not (subjobs and "[]" in job[0]) for field in job]

    def _refused(self, refusal: Refusal) -> None:
        if refusal.code == errors.HISTJOBID:
            complain(f"qstat: {refusal.target} Job has finished, use -x or -H to obtain historical job information")
        elif refusal.code == errors.UNKQUE and self._kind == "job":
            complain(f"qstat: Unknown queue destination {refusal.target}")
        else:
            complain(f"qstat: {refusal.message} {refusal.target}")
        if refusal.code != errors.JOBHISTNOTSET:
            self.status = refusal.code


def _id_order(name: str) -> list[tuple[int, str]]:
    return [(len(number), number) for number in name.partition(".")[0].rstrip("]").split("[")]
