"""Jobs, queues, vnodes, reservations and the server, and what each event lets a hook set on them."""

from collections.abc import Iterator
from typing import Any, TypeVar

from qyard.hooks.pbs import context
from qyard.hooks.pbs.attributes import Entity, writable
from qyard.hooks.pbs.constants import VNODE_NAMES
from qyard.hooks.pbs.exceptions import EventIncompatibleError
from qyard.model.attributes.config import NODE, QUEUE, SERVER
from qyard.model.attributes.jobs import JOB, RESERVATION
from qyard.model.attributes.kinds import Kind
from qyard.model.hook import DELETE, JOB_EVENTS, MOM_EVENTS, RERUN, Texts

E = TypeVar("E", bound=Entity)

_LATER = {"Hold_Types", "Execution_Time", "Resource_List", "Variable_List"}
_ON_A_MOM = _LATER | {"resources_used", "comment", "run_count"}
# What each event lets a hook set on its job or reservation.
SETTABLE: dict[str, set[str]] = {
    "queuejob": writable(JOB) | {"queue"},
    "modifyjob": writable(JOB),
    "movejob": {"queue"},
    "runjob": _LATER | {"project", "depend", "Output_Path", "Error_Path", "create_resv_from_job"},
    "resvsub": writable(RESERVATION),
    "modifyresv": writable(RESERVATION),
    **dict.fromkeys((*JOB_EVENTS, "exechost_periodic"), _ON_A_MOM),
}
_VNODE_SETTABLE = writable(NODE) - {"Mom"} | {"pcpus"}
_EDITS_VNODES = ("runjob", "periodic", *MOM_EVENTS)


def _listed(kind: type[E], names: list[str], conditions: Texts | None = None) -> Iterator[E]:
    """Within a run, a name always gives the same object."""
    known = context.run.known
    for name, texts in context.run.status(kind._kind, names, {}, conditions or {}):
        yield known.setdefault((kind._kind, name), kind(name, texts))


def _named(kind: type[E], name: object) -> E | None:
    if not (name := str(name or "")):
        return None
    return context.run.known.get((kind._kind, name)) or next(_listed(kind, [name]), None)


class _Placed(Entity):
    """Something that names its queue and its server."""

    def _read(self, name: str, kind: Kind, text: str) -> object:
        if name in ("queue", "default_queue") and text:
            return queue(text)
        return server() if name == "server" and text else super()._read(name, kind, text)


class job(_Placed):
    attributes = JOB
    _kind = "job"
    _name_attribute = "id"

    def _read(self, name: str, kind: Kind, text: str) -> object:
        return "" if name == "queue" and not text else super()._read(name, kind, text)

    def _doom(self, fate: str) -> None:
        if "resources_used" not in self._settable or context.run.event.name == "execjob_end":
            raise EventIncompatibleError(f"{fate}() needs a job that runs on this MoM")
        fates = context.run.verdict.fates
        fates[self._name] = DELETE if fates.get(self._name) == DELETE else fate

    def rerun(self) -> None:
        self._doom(RERUN)

    def delete(self) -> None:
        self._doom(DELETE)

    def in_ms_mom(self) -> bool:
        return context.run.event.name in MOM_EVENTS and "sister" not in self._texts

    def is_checkpointed(self) -> bool:
        return False

    def stdout_file(self) -> str | None:
        return next(iter(context.run.event.streams), None)

    def stderr_file(self) -> str | None:
        return next(reversed(context.run.event.streams), None)

    def release_nodes(self, *arguments: object, **options: object) -> None:
        raise NotImplementedError("a hook cannot release a job's vnodes: use pbs_release_nodes")


class resv(_Placed):
    attributes = RESERVATION
    _kind = "resv"
    _name_attribute = "resvid"


class vnode(_Placed):
    attributes = NODE
    _kind = "node"

    def __init__(self, name: object = "", texts: Texts | None = None, settable: Any = ()) -> None:
        """Without `texts` it is a new vnode, for a hook to put into vnode_list."""
        super().__init__(name, texts or {}, _VNODE_SETTABLE if context.run.event.name in _EDITS_VNODES else ())

    def extract_state_ints(self) -> list[int]:
        return [bit for bit in VNODE_NAMES.values() if bit & (self.state or 0)] or [0]

    def extract_state_strs(self) -> list[str]:
        return [f"ND_STATE_{name}" for name, bit in VNODE_NAMES.items() if bit in self.extract_state_ints()]


class queue(Entity):
    attributes = QUEUE
    _kind = "queue"

    def job(self, job_id: object) -> "job | None":
        return found if (found := server().job(job_id)) and found.queue == self else None

    def jobs(self, username: str = "") -> "Iterator[Job]":
        return server().jobs(self._name, username)


# For the annotations of methods that have these classes' names.
Job = job
Queue = queue
Vnode = vnode
Resv = resv


class Server(_Placed):
    attributes = SERVER
    _kind = "server"

    def job(self, job_id: object) -> Job | None:
        return _named(job, job_id) if str(job_id)[:1].isdigit() else None

    def queue(self, name: object) -> Queue | None:
        return _named(queue, name)

    def vnode(self, name: object) -> Vnode | None:
        return _named(vnode, name)

    def resv(self, resv_id: object) -> Resv | None:
        return _named(resv, resv_id)

    def jobs(self, qname: str = "", username: str = "") -> Iterator[Job]:
        return _listed(job, [qname] if qname else [], {"User_List": username} if username else {})

    def queues(self) -> Iterator[Queue]:
        return _listed(queue, [])

    def vnodes(self) -> Iterator[Vnode]:
        return _listed(vnode, [])

    def resvs(self) -> Iterator[Resv]:
        return _listed(resv, [])

    def scheduler_restart_cycle(self) -> None:
        """The scheduler has no cycle to restart: it takes in each change as it is made."""


def server() -> Server:
    found: Server = context.run.known.setdefault(("server", ""), Server(context.run.home.server_name))
    return found
