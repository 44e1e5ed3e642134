"""Creates, changes and deletes vnodes."""

import re

from msgspec.structs import replace

from qyard.model import errors
from qyard.model.attributes import foreign
from qyard.model.attributes.config import NODE
from qyard.model.effects import ADMIN
from qyard.model.errors import PbsError
from qyard.model.placement import shares
from qyard.model.records import VnodeRecord
from qyard.model.request import MANAGER, SET, Change, Request
from qyard.model.settings import Settings
from qyard.model.state import State
from qyard.model.vnode import Mom, Vnode
from qyard.rules.cluster import settings

NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.\[\]@#^/-]{0,254}")


def create(state: State, request: Request, name: str) -> None:
    """A vnode made by hand belongs to the MoM of its own name, unless `Mom` names another."""
    if not NAME.fullmatch(name):
        raise PbsError(errors.IVAL_OBJ_NAME, "a vnode's name has letters, digits and the marks _ . - [ ] @ # ^ /")
    if vnode := state.vnodes.get(name):
        if vnode.settings.own or not vnode.reported:
            raise PbsError(errors.NODEEXIST)
        # Its MoM has got there first. Scripts for OpenPBS create every node.
        _change_all(state, request, [vnode])
        return
    texts = _edited(state, request, {})
    put(state, name, VnodeRecord(texts.pop("Mom", name), {}, texts, changed=int(state.now)))


def change(state: State, request: Request, name: str) -> None:
    _change_all(state, request, [need(state, name)])


def change_host(state: State, request: Request, name: str) -> None:
    if name not in state.hosts:
        _change_all(state, request, [need(state, name)])
    else:
        _change_all(state, request, [state.vnodes[one] for one in state.hosts[name]])


def _change_all(state: State, request: Request, vnodes: list[Vnode]) -> None:
    edits = [_edited(state, request, vnode.settings.own) for vnode in vnodes]
    for vnode, texts in zip(vnodes, edits, strict=True):
        if texts.pop("Mom", vnode.mom.name) != vnode.mom.name:
            raise PbsError(errors.ATTRRO, "Mom can be given only when a vnode is created")
    for vnode, texts in zip(vnodes, edits, strict=True):
        moved = texts.get("state") != vnode.settings.own.get("state")
        changed = int(state.now) if moved else vnode.changed
        put(state, vnode.name, replace(record_of(vnode), settings=texts, changed=changed))


def _edited(state: State, request: Request, own: dict[str, str]) -> dict[str, str]:
    changes = [_spelled_out(state, change) for change in request.changes]
    for name, _, text in changes:
        if text.startswith("@") and "." in name:
            raise PbsError(errors.NOSUP, "qyard has no indirect resources: give the amount to one vnode of the host")
    return settings.edited(state, NODE, own, replace(request, changes=changes))


def _spelled_out(state: State, change: Change) -> Change:
    """A bare resource name is short for resources_available.NAME."""
    name, operation, text = change
    if not NODE.find(name) and state.catalog.find(name):
        return f"resources_available.{name}", operation, text
    return change


def delete(state: State, request: Request, name: str) -> None:
    vnode = need(state, name)
    if busy := next(iter(vnode.jobs or vnode.exclusive), None) or _holder(state, name):
        raise PbsError(errors.OBJBUSY, f"{busy} is on it")
    _unlist(state, vnode)
    del state.vnodes[name]
    state.news.vnodes.add(name)
    state.save("vnode", name, None)


def _holder(state: State, name: str) -> str | None:
    for job in state.jobs.values():
        if job.run and name in job.run.exclusive:
            return job.id
    for reservation in state.reservations.values():
        if any(share.vnode == name for one in reservation.occurrences for share in shares(one.placement)):
            return reservation.id
    return None


def need(state: State, name: str) -> Vnode:
    if name not in state.vnodes:
        raise PbsError(errors.UNKNODE)
    return state.vnodes[name]


def report(state: State, mom: str, name: str, typed: dict[str, str]) -> None:
    """Take a MoM's word on one vnode. A bad value is logged and left out."""
    old = state.vnodes.get(name)
    # A host's own name is its own, even if another MoM reported a vnode of that name first.
    # But no vnode changes hands under a job.
    taken = old and old.mom.name != mom and (old.jobs or not (old.stale or (name == mom and old.reported)))
    if taken or not NAME.fullmatch(name):
        state.log(ADMIN, "Node", name, f"Not taken from {mom}: it is another MoM's vnode, or not a name")
        return
    # Each new session repeats every vnode, and most need not be read again.
    reported = typed.copy() if old and typed == old.reported else _read_all(state, name, typed)
    if (host := reported.get("resources_available.host", mom)) != mom and host in state.moms:
        state.log(ADMIN, "Node", name, f"Not taken from {mom}: the host {host} has a MoM of its own")
        del reported["resources_available.host"]
    if old is None:
        put(state, name, VnodeRecord(mom, reported, changed=int(state.now)))
    elif old.stale or old.mom.name != mom or reported != old.reported:
        put(state, name, replace(record_of(old), mom=mom, reported=reported, stale=False))


def _read_all(state: State, name: str, typed: dict[str, str]) -> dict[str, str]:
    reported: dict[str, str] = {}
    for key, text in typed.items():
        try:
            reported |= read_reported(state, key, text)
        except PbsError as error:
            state.log(ADMIN, "Node", name, f"Not taken from its MoM: {key} = {text}: {error}")
    return reported


def read_reported(state: State, key: str, text: str) -> dict[str, str]:
    texts: dict[str, str] | None = state.memo.get(("reported", key, text))
    if texts is not None:
        return texts
    texts = {"pcpus": text} if key == "pcpus" and text.isdecimal() else {}
    if not texts:
        NODE.apply(texts, foreign.sift(NODE, [_spelled_out(state, (key, SET, text))]), MANAGER, state.catalog)
    return texts if key.endswith((".host", ".vnode")) else state.remember(("reported", key, text), texts)


def record_of(vnode: Vnode) -> VnodeRecord:
    return VnodeRecord(vnode.mom.name, vnode.reported, vnode.settings.own, vnode.stale, vnode.changed)


def put(state: State, name: str, record: VnodeRecord) -> None:
    enrol(state, name, record)
    state.save("vnode", name, record)
    state.wake_at(state.now, "degraded")


def enrol(state: State, name: str, record: VnodeRecord) -> None:
    mom = find_mom(state, record.mom)
    names = {"resources_available.host": record.mom, "resources_available.vnode": name}
    new = Settings(record.settings, NODE.defaults | names | record.reported)
    if vnode := state.vnodes.get(name):
        _unlist(state, vnode)
        vnode.mom, vnode.reported, vnode.settings = mom, record.reported, new
    else:
        vnode = state.vnodes[name] = Vnode(name, mom, record.reported, new)
    vnode.stale, vnode.changed = record.stale, record.changed
    derive(state, vnode)
    mom.vnodes[name] = None
    state.hosts.setdefault(vnode.host, {})[name] = None


def derive(state: State, vnode: Vnode) -> None:
    before = vnode.capacity
    vnode.derive(state.catalog)
    if any(vnode.capacity.get(name, 0) < amount for name, amount in before.items()):
        state.shrunk.add(vnode.name)
    state.news.vnodes.add(vnode.name)


def find_mom(state: State, name: str) -> Mom:
    if name not in state.moms:
        state.moms[name] = Mom(name, silent_since=state.now)
        state.wake_at(state.now, "mom", name)
    return state.moms[name]


def _unlist(state: State, vnode: Vnode) -> None:
    del vnode.mom.vnodes[vnode.name]
    del state.hosts[vnode.host][vnode.name]
    if not state.hosts[vnode.host]:
        del state.hosts[vnode.host]
