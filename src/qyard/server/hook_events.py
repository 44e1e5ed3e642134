"""Describes a request, a job or a reservation as an event for hooks, through the attribute tables and status fields."""

from typing import TypeVar

from msgspec.structs import replace

from qyard.hooks.events import Event, texts_of
from qyard.model import values
from qyard.model.ask import parse_place, split_select
from qyard.model.attributes.jobs import JOB, RESERVATION
from qyard.model.attributes.table import Table, bad_value
from qyard.model.hook import Texts
from qyard.model.job import Job
from qyard.model.placement import Placement, exec_vnode
from qyard.model.request import MANAGER, SET, UNSET, Caller, Request
from qyard.model.reservation import Reservation
from qyard.model.state import State
from qyard.model.variables import join_variables, split_variables
from qyard.rules import access
from qyard.rules.asking import PLACE, SELECT
from qyard.rules.jobs import gates, ids
from qyard.rules.reservations import course
from qyard.rules.views.config import reservation_view
from qyard.rules.views.fields import View
from qyard.rules.views.jobs import job_view

T = TypeVar("T")
# In PBS, qsub fills these in. The project comes only after the hooks.
_QSUB_DEFAULTS = {name: text for name, text in JOB.defaults.items() if name != "project"}
# These move by themselves, which is no reason to run a hook again.
_RESTLESS = ("resources_used", "eligible_time", "accrue_type", "mtime", "array_state", "array_indices_remaining")


class _NoAdvice:
    def comment(self, job: Job) -> str:
        return ""

    def estimate(self, job: Job) -> None:
        return None


def _texts(view: View[T], one: T) -> Texts:
    return texts_of(view.as_fields(None)([one]).split("\0")[1:])


def _job(state: State, job: Job) -> Texts:
    return _texts(job_view(state, Caller("Server", state.name, MANAGER), _NoAdvice()), job)


def _reservation(state: State, reservation: Reservation) -> Texts:
    return _texts(reservation_view(state, Caller("Server", state.name, MANAGER)), reservation)


def _asked(state: State, table: Table, request: Request, old: Texts) -> Texts:
    """What the request sets. A request that its caller may not make gets no further."""
    texts = old.copy()
    changes = [(name, UNSET if old and (op, text) == (SET, "") else op, text) for name, op, text in request.changes]
    asked = {key: texts.get(key, "") for key in table.apply(texts, changes, request.caller.rank, state.catalog)}
    for key, parse in ((SELECT, split_select), (PLACE, parse_place)):
        try:
            if text := asked.get(key):
                parse(text)
        except ValueError as error:
            raise bad_value(key, str(error)) from None
    return asked


def _event(name: str, caller: Caller, **members: dict[str, Texts]) -> Event:
    return Event(name, caller.user, caller.host, members)


def queuejob(state: State, request: Request) -> Event:
    texts = _QSUB_DEFAULTS | _asked(state, JOB, request, {})
    for name in ("Output_Path", "Error_Path"):
        if texts.get(name, "").startswith("/"):
            texts[name] = f"{request.caller.host}:{texts[name]}"
    if destination := request.options.get("queue", "").partition("@")[0]:
        # A hook may turn a name that is no queue's into one that is.
        texts["queue"] = state.reservations[destination].queue if destination in state.reservations else destination
    return _event("queuejob", request.caller, job={"": texts})


def _owned(state: State, request: Request, job_id: str) -> Texts:
    job = ids.find(state, job_id)
    access.require_owner(request.caller, job.owner)
    ids.require_whole(job)
    ids.require_live(job)
    return _job(state, job)


def modifyjob(state: State, request: Request, job_id: str) -> Event:
    old = _owned(state, request, job_id)
    texts = _asked(state, JOB, request, old)
    variables = split_variables(old.get("Variable_List", "")) | split_variables(texts.get("Variable_List", ""))
    texts["Variable_List"] = join_variables(variables)
    return _event("modifyjob", request.caller, job={job_id: texts}, job_o={job_id: old})


def movejob(state: State, request: Request, job_id: str) -> Event:
    texts = _owned(state, request, job_id)
    destination = gates.find_queue(state, request.options.get("queue", "")).name
    event = _event("movejob", request.caller, job={job_id: texts | {"queue": destination}})
    event.source_queue = texts["queue"]
    return event


def runjob(state: State, caller: Caller, job: Job, placement: Placement, walltime: int | None = None) -> Event:
    texts = _job(state, job) | {"exec_vnode": exec_vnode(placement, state.catalog)}
    if walltime is not None:
        texts["Resource_List.walltime"] = values.duration_text(walltime)
    return _event("runjob", caller, job={job.id: texts})


def resvsub(state: State, request: Request) -> Event:
    return _event("resvsub", request.caller, resv={"": _asked(state, RESERVATION, request, {})})


def modifyresv(state: State, request: Request) -> Event:
    reservation = course.need(state, "".join(request.targets[:1]))
    access.require_owner(request.caller, reservation.owner, MANAGER)
    old = _reservation(state, reservation)
    texts = _asked(state, RESERVATION, request, old)
    return _event("modifyresv", request.caller, resv={reservation.id: texts}, resv_o={reservation.id: old})


def ended(state: State, subject: Job | Reservation) -> Event:
    server = Caller("Server", state.name)
    if isinstance(subject, Job):
        # Its runone group may be no more.
        return _event("jobobit", server, job={subject.id: _job(state, replace(subject, runone=None))})
    return _event("resv_end", server, resv={subject.id: _reservation(state, subject)})


def gist(event: Event) -> list[tuple[str, str, str]]:
    """It differs if the hook should run again."""
    objects = [(name, texts) for named in event.objects.values() for name, texts in named.items()]
    return [
        (name, key, text) for name, texts in objects for key, text in texts.items() if not key.startswith(_RESTLESS)
    ]
