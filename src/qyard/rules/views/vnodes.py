"""Vnodes as one caller sees them, singly or merged by host."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from operator import attrgetter

from qyard import __version__
from qyard.model import values
from qyard.model.attributes.config import NODE
from qyard.model.attributes.table import Attribute
from qyard.model.job import SUSPENDED
from qyard.model.placement import add_amounts, by_vnode
from qyard.model.request import Caller
from qyard.model.state import State
from qyard.model.values import Amount
from qyard.model.vnode import Vnode
from qyard.rules import access
from qyard.rules.views.config import settings_view
from qyard.rules.views.fields import Getter, View, resources_for

VARIOUS = "<various>"
_ALWAYS_ASSIGNED: dict[str, Amount] = {"mem": 0, "ncpus": 0, "vmem": 0}
_MOST_CPUS_LISTED = 4096


class _Reserved:
    """What the reservations hold, worked out once for a whole listing."""

    def __init__(self, state: State) -> None:
        self.ids: dict[str, list[str]] = {}
        # What running reservations hold and their jobs do not use.
        self.idle: dict[str, dict[str, Amount]] = {}
        self.exclusive: set[str] = set()
        for reservation in state.reservations.values():
            for name, amounts in by_vnode(reservation.current.placement).items():
                self.ids.setdefault(name, []).append(reservation.id)
                if reservation.running:
                    add_amounts(self.idle.setdefault(name, {}), amounts)
                    if state.vnodes[name].sharing_for(reservation.ask.place.sharing) != "shared":
                        self.exclusive.add(name)
        for name, idle in self.idle.items():
            for job in state.jobs_of(state.vnodes[name].jobs):
                if job.run and job.state != SUSPENDED and state.queues[job.queue].reservation:
                    add_amounts(idle, by_vnode(job.run.placement)[name], -1)

    def assigned(self, vnode: Vnode) -> dict[str, Amount]:
        amounts = _ALWAYS_ASSIGNED | vnode.assigned
        if idle := self.idle.get(vnode.name):
            add_amounts(amounts, {name: amount for name, amount in idle.items() if amount > 0})
        return amounts

    def state(self, vnode: Vnode) -> str:
        states = ["down"] if vnode.mom.down else []
        if vnode.offline:
            states.append("offline")
        if vnode.stale:
            states.append("Stale")
        if vnode.exclusive:
            states.append("job-exclusive")
        elif vnode.jobs and vnode.assigned.get("ncpus", 0) >= vnode.capacity.get("ncpus", 0):
            states.append("job-busy")
        if vnode.name in self.exclusive:
            states.append("resv-exclusive")
        return ",".join(states) or "free"


@lru_cache(maxsize=4096)
def _numbers(first: int, count: int) -> list[str]:
    return [str(number) for number in range(first, first + count)]


def _jobs(vnode: Vnode, shows: Callable[[str], bool] | None) -> str:
    parts, first = [], 0
    for job_id, ncpus in vnode.jobs.items():
        count = min(ncpus, _MOST_CPUS_LISTED) or 1
        if shows is None or shows(job_id):
            parts.append(f"{job_id}/" + f", {job_id}/".join(_numbers(first, count)))
        first += count
    return ", ".join(parts)


def _comment(vnode: Vnode) -> str | None:
    comment = vnode.settings.all.get("comment")
    if not vnode.mom.trouble:
        return comment
    return f"out of service: {vnode.mom.trouble}" + (f"; {comment}" if comment else "")


def vnode_view(state: State, caller: Caller, settable: bool = False) -> View[Vnode]:
    return _vnode_view(state, caller, _Reserved(state), settable)


def _vnode_view(state: State, caller: Caller, reserved: _Reserved, settable: bool) -> View[Vnode]:
    resources = resources_for(state, caller)
    shows = None if access.sees_all_jobs(state, caller) else lambda job: state.jobs[job].owner == caller.as_owner
    assigned = lru_cache(4096)(lambda amounts: resources.amounts(dict(amounts)))
    getters: dict[str, Getter[Vnode]] = {
        "Mom": lambda vnode: vnode.mom.name,
        "pbs_version": lambda _: __version__,
        "ntype": lambda _: "PBS",
        "state": (lambda vnode: "offline" if vnode.offline else "free") if settable else reserved.state,
        "comment": (lambda vnode: vnode.settings.all.get("comment")) if settable else _comment,
        "jobs": lambda vnode: _jobs(vnode, shows),
        "resv": lambda vnode: ", ".join(reserved.ids.get(vnode.name, ())),
        "resources_assigned": lambda vnode: assigned(tuple(reserved.assigned(vnode).items())),
        "last_state_change_time": lambda vnode: str(vnode.changed),
        "last_used_time": lambda vnode: str(vnode.last_used) if vnode.last_used else None,
    }
    view = settings_view(state, caller, NODE, attrgetter("name"), attrgetter("settings"), getters)

    def available(name: str) -> Getter[Vnode]:
        key = f"resources_available.{name}"
        return (lambda vnode: vnode.settings.all.get(key)) if resources.shows(name) else lambda vnode: None

    def in_use(name: str) -> Getter[Vnode]:
        if name not in state.catalog or not resources.shows(name):
            return lambda vnode: None
        text, usual = lru_cache(4096)(state.catalog[name].text), _ALWAYS_ASSIGNED.get(name)

        def get(vnode: Vnode) -> str | None:
            amount = (reserved.assigned(vnode) if vnode.name in reserved.idle else vnode.assigned).get(name, usual)
            return None if amount is None else text(amount)

        return get

    view.members |= {"resources_available": available, "resources_assigned": in_use}
    return view


Host = Sequence[Vnode]


def host_view(state: State, caller: Caller) -> View[Host]:
    """What is used up is summed, lists are joined, and other values that differ show as <various>."""
    reserved, resources = _Reserved(state), resources_for(state, caller)
    single = _vnode_view(state, caller, reserved, False).getters

    def available(host: Host) -> str:
        texts = {}
        for name in {name for vnode in host for name in vnode.available}:
            resource, found = state.catalog[name], [vnode.available[name] for vnode in host if name in vnode.available]
            if resource.used_on_vnode:
                total = sum(vnode.capacity.get(name, 0) for vnode in host)
                texts[name] = values.short_size_text(total) if resource.type == "size" else resource.text(total)
            else:
                texts[name] = found[0] if len(set(found)) == 1 else VARIOUS
        return resources.texts(texts)

    def assigned(host: Host) -> str:
        total: dict[str, Amount] = {}
        for vnode in host:
            add_amounts(total, reserved.assigned(vnode))
        return resources.amounts(total)

    def state_of(host: Host) -> str:
        states = [reserved.state(vnode).split(",") for vnode in host]
        common = [one for one in states[0] if all(one in others for others in states)]
        return ",".join(common) or ("free" if ["free"] in states else VARIOUS)

    special = {"resources_available": available, "resources_assigned": assigned, "state": state_of}

    def getter(attribute: Attribute) -> Getter[Host]:
        get = single[attribute.name]

        def merged(host: Host) -> str | None:
            found = list(dict.fromkeys(text for vnode in host if (text := get(vnode))))
            if attribute.name in ("jobs", "resv"):
                return ", ".join(found)
            if attribute.name.endswith("_time"):
                return max(found, default=None)
            return VARIOUS if len(found) > 1 else "".join(found)

        merge = special.get(attribute.name, merged)
        return lambda host: get(host[0]) if len(host) == 1 else merge(host)

    return View(NODE, caller, lambda host: host[0].host, getter)
