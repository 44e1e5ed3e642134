"""The server, the scheduler, queues, resources and reservations, as one caller sees them."""

from collections import Counter
from collections.abc import Callable
from functools import cache
from operator import attrgetter
from typing import TypeVar

from qyard import __version__
from qyard.model.ask import SCHEDSELECT
from qyard.model.attributes.config import QUEUE, RESOURCE, SCHED, SERVER
from qyard.model.attributes.hooks import HOOK, NO_EVENT, PERIODIC
from qyard.model.attributes.jobs import RESERVATION
from qyard.model.attributes.table import Attribute, Table
from qyard.model.hook import Hook
from qyard.model.queue import Queue
from qyard.model.request import OPERATOR, Caller
from qyard.model.reservation import Reservation
from qyard.model.resources import Resource
from qyard.model.settings import Settings
from qyard.model.state import State
from qyard.rules import access
from qyard.rules.cluster.settings import SHARED_WITH_SCHED
from qyard.rules.reservations.course import nodes_text
from qyard.rules.views.fields import Getter, View, resources_for

T = TypeVar("T")


def settings_view(
    state: State,
    caller: Caller,
    table: Table,
    name: Callable[[T], str],
    settings: Callable[[T], Settings],
    getters: dict[str, Getter[T]],
) -> View[T]:
    """Whatever has no getter of its own is a setting."""
    resources = resources_for(state, caller)

    def getter(attribute: Attribute) -> Getter[T]:
        key = attribute.name
        if key in getters:
            return getters[key]
        if not attribute.per_resource:
            return lambda one: settings(one).all.get(key)
        if key.startswith(("max_run_", "max_queued_", "queued_")):
            return lambda one: "\n".join(f"e{name}={text}" for name, text in settings(one).group(key).items())
        return lambda one: resources.texts(settings(one).group(key))

    return View(table, caller, name, getter)


def _counts(state: State, queue: Queue | None = None) -> Counter[str]:
    """A subjob counts beside its array while it is on nodes."""
    counts = (queue or state).counts.copy()
    for job in state.jobs_of(state.subjobs):
        if job.array and (queue is None or job.queue == queue.name):
            counts.update(R=job.array.running, E=job.array.exiting)
    return counts


def _state_count(counts: Counter[str]) -> str:
    return (
        f"Transit:0 Queued:{counts['Q']} Held:{counts['H']} Waiting:{counts['W']} "
        f"Running:{counts['R'] + counts['S']} Exiting:{counts['E']} Begun:{counts['B']} "
    )


def server_view(state: State, caller: Caller, scheduling: bool) -> View[State]:
    activity = "Idle" if not state.server.flag("scheduling") else "Scheduling" if scheduling else "Active"
    getters: dict[str, Getter[State]] = {
        "server_state": lambda _: activity,
        "server_host": attrgetter("name"),
        "total_jobs": lambda _: str(_counts(state).total()),
        "state_count": lambda _: _state_count(_counts(state)),
        "resources_assigned": lambda _: resources_for(state, caller).amounts(state.assigned),
        "pbs_version": lambda _: __version__,
    }
    return settings_view(state, caller, SERVER, attrgetter("name"), attrgetter("server"), getters)


def sched_view(state: State, caller: Caller, scheduling: bool) -> View[State]:
    getters: dict[str, Getter[State]] = {
        "sched_host": attrgetter("name"),
        "pbs_version": lambda _: __version__,
        "state": lambda _: "scheduling" if scheduling else "idle",
    }
    both = Settings(state.sched.all | {key: state.server.text(key) for key in SHARED_WITH_SCHED}, {})
    return settings_view(state, caller, SCHED, lambda _: "default", lambda _: both, getters)


def queue_view(state: State, caller: Caller) -> View[Queue]:
    resources = resources_for(state, caller)
    tied = cache(lambda: {vnode.queue for vnode in state.vnodes.values()})
    getters: dict[str, Getter[Queue]] = {
        "total_jobs": lambda queue: str(_counts(state, queue).total()),
        "state_count": lambda queue: _state_count(_counts(state, queue)),
        "resources_assigned": lambda queue: resources.amounts(queue.assigned),
        "hasnodes": lambda queue: "True" if queue.name in tied() else None,
    }
    return settings_view(state, caller, QUEUE, attrgetter("name"), attrgetter("settings"), getters)


def resource_view(caller: Caller) -> View[Resource]:
    fields = {"type": "type", "flag": "flags"}
    return View(RESOURCE, caller, attrgetter("name"), lambda attribute: attrgetter(fields[attribute.name]))


def hook_view(caller: Caller) -> View[Hook]:
    getters: dict[str, Getter[Hook]] = {
        "event": lambda hook: hook.settings.get("event", NO_EVENT),
        "freq": lambda hook: None if set(hook.events).isdisjoint(PERIODIC) else hook.settings["freq"],
    }

    def getter(attribute: Attribute) -> Getter[Hook]:
        return getters.get(attribute.name) or (lambda hook: hook.settings[attribute.name])

    return View(HOOK, caller, attrgetter("name"), getter)


def reservation_state(reservation: Reservation) -> str:
    if not reservation.confirmed:
        return "1"
    return "5" if reservation.running else "10" if reservation.degraded else "2"


def reservation_view(state: State, caller: Caller) -> View[Reservation]:
    resources = resources_for(state, caller)
    getters: dict[str, Getter[Reservation]] = {
        "Reserve_Owner": lambda one: f"{one.owner}@{one.host}",
        "reserve_state": lambda one: "11" if one.change else reservation_state(one),
        "reserve_substate": lambda one: "10" if one.degraded else reservation_state(one),
        "reserve_start": lambda one: str(one.current.start),
        "reserve_end": lambda one: str(one.current.end),
        "reserve_duration": lambda one: str(one.current.end - one.current.start),
        "queue": attrgetter("queue"),
        "Resource_List": lambda one: resources.asked(one.ask),
        "schedselect": lambda one: one.ask[SCHEDSELECT],
        "resv_nodes": lambda one: nodes_text(state, one),
        "server": lambda one: state.name,
        "ctime": lambda one: str(one.ctime),
        "mtime": lambda one: str(one.mtime),
        "euser": attrgetter("owner"),
        "egroup": attrgetter("group"),
        "reserve_index": lambda one: str(one.index) if one.standing else None,
        "reserve_count": lambda one: str(one.count),
        "reserve_job": lambda one: None if one.asap else one.job,
        "Submit_Host": attrgetter("host"),
    }

    def getter(attribute: Attribute) -> Getter[Reservation]:
        name, default = attribute.name, attribute.default
        if attribute.private and caller.rank < OPERATOR:
            return lambda one: one.attrs.get(name) if one.owner == caller.as_owner else None
        if name in ("reserve_job", "qmove") and not access.sees_all_jobs(state, caller):
            get = getters.get(name) or (lambda one: one.attrs.get(name))
            return lambda one: get(one) if one.owner == caller.as_owner else None
        return getters.get(name) or (lambda one: one.attrs.get(name, default))

    return View(RESERVATION, caller, attrgetter("id"), getter)
