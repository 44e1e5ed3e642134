"""Snapshots of what the server holds. Each has every attribute under its PBS name, and the usual ones as properties."""

from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any, Generic, TypeVar

from qyard.client.fields import RESERVATION_STATES

T = TypeVar("T")
Resources = dict[str, Any]


class Record:
    def __init__(self, id: str, attributes: dict[str, Any]) -> None:
        self.id = id
        self.attributes = attributes

    def __getitem__(self, attribute: str) -> Any:
        return self.attributes[attribute]

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id}>"


class _Attribute(Generic[T]):
    def __init__(self, name: str, default: T) -> None:
        self._name = name
        self._default = default

    def __get__(self, record: Record | None, owner: type) -> T:
        if record is None:
            return self  # type: ignore[return-value]
        default: Any = dict(self._default) if isinstance(self._default, dict) else self._default
        value: T = record.attributes.get(self._name, default)
        return value


class JobState(StrEnum):
    QUEUED = "Q"
    HELD = "H"
    WAITING = "W"
    TRANSIT = "T"
    RUNNING = "R"
    SUSPENDED = "S"
    EXITING = "E"
    BEGUN = "B"
    EXPIRED = "X"
    FINISHED = "F"


class Job(Record):
    name = _Attribute("Job_Name", "")
    queue = _Attribute("queue", "")
    comment = _Attribute("comment", "")
    exit_status = _Attribute[int | None]("Exit_status", None)
    submitted = _Attribute[datetime | None]("ctime", None)
    started = _Attribute[datetime | None]("stime", None)
    requested = _Attribute[Resources]("Resource_List", {})
    used = _Attribute[Resources]("resources_used", {})
    environment = _Attribute[dict[str, str]]("Variable_List", {})

    @property
    def owner(self) -> str:
        return str(self["Job_Owner"]).partition("@")[0]

    @property
    def state(self) -> JobState:
        return JobState(self["job_state"])

    @property
    def succeeded(self) -> bool:
        return self.exit_status == 0

    @property
    def hosts(self) -> list[str]:
        slots = str(self.attributes.get("exec_host", "")).split("+")
        return list(dict.fromkeys(slot.partition("/")[0] for slot in slots if slot))

    @property
    def output_path(self) -> str:
        return str(self["Output_Path"]).partition(":")[2]

    @property
    def error_path(self) -> str:
        return str(self["Error_Path"]).partition(":")[2]

    def __repr__(self) -> str:
        return f"<Job {self.id} {self.name!r} {self.state.name.lower()}>"


def _words(value: str | list[str]) -> list[str]:
    return [word.strip() for word in (value.split(",") if isinstance(value, str) else value) if word]


class Node(Record):
    comment = _Attribute("comment", "")
    available = _Attribute[Resources]("resources_available", {})
    assigned = _Attribute[Resources]("resources_assigned", {})

    @property
    def states(self) -> set[str]:
        return set(_words(self["state"]))

    @property
    def jobs(self) -> list[str]:
        return list(dict.fromkeys(slot.partition("/")[0] for slot in _words(self.attributes.get("jobs", ""))))


class _Counting(Record):
    @property
    def counts(self) -> dict[str, int]:
        """Jobs by state, as in {"Queued": 3, "Running": 1}."""
        return {state: int(count) for state, count in (pair.split(":") for pair in self["state_count"].split())}


class Queue(_Counting):
    enabled = _Attribute("enabled", False)
    started = _Attribute("started", False)


class Server(_Counting):
    version = _Attribute("pbs_version", "")
    default_queue = _Attribute("default_queue", "")


class Reservation(Record):
    name = _Attribute("Reserve_Name", "")
    queue = _Attribute("queue", "")
    start = _Attribute[datetime | None]("reserve_start", None)
    end = _Attribute[datetime | None]("reserve_end", None)
    requested = _Attribute[Resources]("Resource_List", {})

    @property
    def duration(self) -> timedelta:
        return timedelta(seconds=int(self["reserve_duration"]))

    @property
    def state(self) -> str:
        """Such as "confirmed", "running" or "being_altered"."""
        return RESERVATION_STATES[str(self["reserve_state"])][0].removeprefix("RESV_").lower()
