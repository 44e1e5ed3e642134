"""The typed client."""

import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Self, TypeVar

import msgspec

from qyard.client import fields
from qyard.client.connection import Connection, raise_refusal
from qyard.client.exceptions import Denied, InvalidRequest, NotFound, typed_errors
from qyard.client.job_options import RESOURCE, stream_path
from qyard.client.protocol import Change
from qyard.client.script import read_script
from qyard.client.submission import Layer, Submission
from qyard.client.typed.records import Job, JobState, Node, Queue, Record, Reservation, Server
from qyard.client.typed.values import Value, read_attributes, text_of
from qyard.client.watching import wait_for
from qyard.home import Home
from qyard.model import errors
from qyard.model.explanation import Explanation

Path = str | os.PathLike[str]
Id = str | Record
Attributes = Mapping[str, Value | None]
R = TypeVar("R", bound=Record)


class Client:
    """One connection to a cluster, for one thread. It outlives restarts of the server.

    The cluster is the one that the commands would find, unless `conf` names another's pbs.conf.
    """

    def __init__(self, conf: Path | None = None) -> None:
        self._connection = Connection(home=Home(os.fspath(conf)) if conf else None)
        self._connection.open()
        self._resource_types: dict[str, str] = {}

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def submit(
        self,
        path: Path | None = None,
        *,
        script: str | None = None,
        command: Sequence[Path] | None = None,
        name: str | None = None,
        queue: str | None = None,
        array: range | Iterable[int] | str | None = None,
        depend: Mapping[str, Id | Iterable[Id]] | None = None,
        env: Mapping[str, str] | None = None,
        output: Path | None = None,
        error: Path | None = None,
        hold: bool = False,
        attributes: Attributes | None = None,
        **resources: Value,
    ) -> str:
        """Submit a script's file, a script's text or a command, and return the job's id.

        Other keywords are resources, as for `qsub -l`. Arguments overrule the script's directives.
        """
        if (path is not None) + (script is not None) + bool(command) != 1 or isinstance(command, str):
            raise TypeError("give one of: a path, script=TEXT, or command=[PROGRAM, ARGUMENT...]")
        asked = Layer()
        asked.variables = dict(env or {})
        asked.settings = {"-q": queue} if queue else {}
        named: Attributes = {
            "Job_Name": name,
            "array_indices_submitted": None if array is None else _indices(array),
            "depend": [f"{kind}:{':'.join(_ids(jobs))}" for kind, jobs in depend.items()] if depend else None,
            "Output_Path": stream_path(os.fspath(output)) if output else None,
            "Error_Path": stream_path(os.fspath(error)) if error else None,
            "Hold_Types": "u" if hold else None,
        }
        asked.attributes = {key: text for key, _, text in _changes(named, attributes, resources)}
        asked.attributes["block"] = "false"
        body = read_script(os.fspath(path)) if path is not None else os.fsencode(script or "")
        with typed_errors():
            submission = Submission(asked, body, os.fspath(path or ""), [os.fspath(word) for word in command or ()])
            submission.send(self._connection)
        return submission.job_id

    def wait(self, job: Id, timeout: float | None = None) -> Job:
        """Block, without polling, until the job has ended and its output is in place. Raises TimeoutError."""
        with typed_errors():
            wait_for(self._connection, _id(job), timeout)
        return self.job(job)

    def job(self, job: Id) -> Job:
        """A job, finished or not."""
        return self._one(Job, "job", job, history="1")

    def jobs(
        self,
        *,
        owner: str | None = None,
        queue: str | None = None,
        states: Iterable[JobState | str] = "",
        finished: bool = False,
        subjobs: bool = False,
    ) -> list[Job]:
        letters = "".join(states)
        conditions = [(key, "eq", text) for key, text in (("User_List", owner), ("job_state", letters)) if text]
        options = {key: "1" for key, on in (("history", finished or "F" in letters), ("subjobs", subjobs)) if on}
        return self._status(Job, "job", [queue] if queue else [], options, conditions)

    def alter(
        self, job: Id, attributes: Attributes | None = None, *, name: str | None = None, **resources: Value
    ) -> None:
        """Make all of the changes or none. An attribute given as None is unset."""
        self._ask("alter", [job], {}, _changes({"Job_Name": name}, attributes, resources))

    def delete(self, *jobs: Id, force: bool = False) -> None:
        """Like the other calls on several jobs, it does all that it can and then raises the first refusal."""
        self._ask("delete", jobs, {"force": "1"} if force else {})

    def hold(self, *jobs: Id) -> None:
        self._ask("hold", jobs, {"types": "u"})

    def release(self, *jobs: Id) -> None:
        self._ask("release", jobs, {"types": "u"})

    def signal(self, job: Id, signal: int | str) -> None:
        self._ask("signal", [job], {"signal": signal if isinstance(signal, str) else str(int(signal))})

    def move(self, job: Id, queue: str) -> None:
        self._ask("move", [job], {"queue": queue})

    def rerun(self, *jobs: Id) -> None:
        self._ask("rerun", jobs, {})

    def why(self, item: Id) -> Explanation:
        """What a job or reservation waits for, or what became of it, as `qyard why` tells it."""
        return msgspec.json.decode(self._ask("why", [item], {})[0], type=Explanation)

    def nodes(self) -> list[Node]:
        return self._status(Node, "node", [], {})

    def node(self, name: str) -> Node:
        return self._one(Node, "node", name)

    def queues(self) -> list[Queue]:
        return self._status(Queue, "queue", [], {})

    def queue(self, name: str) -> Queue:
        return self._one(Queue, "queue", name)

    def server(self) -> Server:
        return self._status(Server, "server", [], {})[0]

    def reservations(self) -> list[Reservation]:
        return self._status(Reservation, "resv", [], {})

    def reservation(self, reservation: Id) -> Reservation:
        return self._one(Reservation, "resv", reservation)

    def reserve(
        self,
        *,
        start: datetime | None = None,
        end: datetime | None = None,
        duration: timedelta | None = None,
        name: str | None = None,
        users: Iterable[str] | None = None,
        patience: int = 60,
        attributes: Attributes | None = None,
        **resources: Value,
    ) -> Reservation:
        """Give two of the times. Raises Denied. If `patience` seconds pass first, the result is still unconfirmed."""
        named = _booking(start, end, duration, name, patience) | {"Authorized_Users": users}
        return self._book("resv_submit", [], _changes(named, attributes, resources))

    def alter_reservation(
        self,
        reservation: Id,
        *,
        start: datetime | None = None,
        end: datetime | None = None,
        duration: timedelta | None = None,
        name: str | None = None,
        patience: int = 60,
        attributes: Attributes | None = None,
        **resources: Value,
    ) -> Reservation:
        """Raises Denied, and then the reservation is as it was."""
        named = _booking(start, end, duration, name, patience)
        return self._book("resv_alter", [reservation], _changes(named, attributes, resources))

    def delete_reservation(self, *reservations: Id) -> None:
        self._ask("resv_delete", reservations, {})

    def _book(self, verb: str, targets: list[Id], changes: list[Change]) -> Reservation:
        reservation, answer = self._ask(verb, targets, {}, changes)
        if answer == "DENIED":
            raise Denied(errors.RESCUNAV, message=f"{reservation} DENIED")
        return self.reservation(reservation)

    def _ask(
        self, verb: str, targets: Iterable[Id], options: dict[str, str], changes: list[Change] | None = None
    ) -> list[str]:
        names = _ids(targets)
        if not names and verb != "resv_submit":
            return []
        with typed_errors():
            return self._connection.request(verb, names, options, changes).accepted()

    def _one(self, record: type[R], kind: str, name: Id, **options: str) -> R:
        found = self._status(record, kind, [_id(name)], options) if _id(name) else []
        if not found or (record is Job and not _id(name)[0].isdigit()):
            raise NotFound(errors.UNKJOBID if record is Job else errors.IVAL_OBJ_NAME, f"no {kind} {_id(name)!r}")
        return found[0]

    def _status(
        self,
        record: type[R],
        kind: str,
        names: list[str],
        options: dict[str, str],
        conditions: list[Change] | None = None,
    ) -> list[R]:
        with typed_errors():
            pages = list(self._connection.status(kind, names, options, raise_refusal, conditions))
        return [record(name, read_attributes(found, self._type_of)) for name, found in fields.objects(pages)]

    def _type_of(self, resource: str) -> str:
        if resource not in self._resource_types:
            pages = list(self._connection.status("resource", [resource], fields.columns(["type"]), lambda _: None))
            self._resource_types[resource] = pages[0][1] if pages else ""
        return self._resource_types[resource]


def _id(item: Id) -> str:
    return item if isinstance(item, str) else item.id


def _ids(items: Id | Iterable[Id]) -> list[str]:
    return [_id(items)] if isinstance(items, str | Record) else [_id(item) for item in items]


def _indices(array: range | Iterable[int] | str) -> str:
    if isinstance(array, range) and array and array.step > 0:
        return f"{array[0]}-{array[-1]}" + f":{array.step}" * (array.step > 1)
    if not (text := array if isinstance(array, str) else ",".join(map(str, array))):
        raise InvalidRequest(errors.BADATVAL, "an array needs at least one index")
    return text


def _booking(
    start: datetime | None, end: datetime | None, duration: timedelta | None, name: str | None, patience: int
) -> dict[str, Value | None]:
    times = {"reserve_start": start, "reserve_end": end, "reserve_duration": duration}
    return {**times, "Reserve_Name": name, "interactive": patience or None}


def _changes(named: Attributes, attributes: Attributes | None, resources: Mapping[str, Value]) -> list[Change]:
    wanted: dict[str, Value | None] = {name: value for name, value in named.items() if value is not None}
    wanted |= {RESOURCE + name: value for name, value in resources.items()}
    wanted |= attributes or {}
    return [(name, "unset", "") if value is None else (name, "=", text_of(value)) for name, value in wanted.items()]
