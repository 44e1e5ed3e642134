"""Defines, changes and deletes a site's own resources."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from qyard.model import errors
from qyard.model.ask import SCHEDSELECT, Ask
from qyard.model.attributes.config import RESOURCE
from qyard.model.attributes.table import bad_value
from qyard.model.effects import ADMIN
from qyard.model.errors import PbsError
from qyard.model.request import Request
from qyard.model.resources import BUILT_IN, NUMERIC_TYPES, RESOURCE_NAME, Resource
from qyard.model.state import State
from qyard.rules.cluster import hooks, queues, settings, vnodes

_FOUND_TYPES = NUMERIC_TYPES | {"string", "string_array", "boolean"}

_EVERYWHERE = ("server", "queue", "node")


def create(state: State, request: Request, name: str) -> None:
    if not RESOURCE_NAME.fullmatch(name):
        raise PbsError(errors.IVAL_OBJ_NAME, "a resource's name is a letter, then letters, digits, _ and -")
    existing = state.catalog.find(name)
    if existing and not existing.found:
        raise PbsError(errors.DUPLIST, f"the resource {existing.name} exists")
    # A dump creates it bare, and sets its type afterwards.
    resource = _edited(state, request, Resource(name, existing.type) if existing else Resource(name))
    if existing:
        if existing.type != resource.type:
            raise PbsError(errors.DUPLIST, f"a MoM reports {existing.name} as a {existing.type}")
        resource = Resource(existing.name, resource.type, resource.flags or existing.flags)
        if resource.used_on_vnode != existing.used_on_vnode:
            _require_unused(state, existing.name)
    put(state, resource)


def change(state: State, request: Request, name: str) -> None:
    old = _need_own(state, name)
    new = _edited(state, request, old)
    if (new.type, set(new.flags) - set("rim")) != (old.type, set(old.flags) - set("rim")):
        _require_unused(state, old.name, _EVERYWHERE if new.type != old.type else ("server", "queue"))
    put(state, new)


def delete(state: State, request: Request, name: str) -> None:
    """Its values on the server, queues and vnodes go with it."""
    name = _need_own(state, name).name
    _require_unused(state, name, valued_on=())
    _unset_everywhere(state, name)
    del state.catalog[name]
    state.save("resource", name, None)
    _redefined(state)


def _unset_everywhere(state: State, name: str) -> None:
    def without(texts: dict[str, str]) -> dict[str, str]:
        return {key: text for key, text in texts.items() if key.partition(".")[2] != name}

    settings.put_server(state, without(state.server.own))
    for queue in state.queues.values():
        if (texts := without(queue.settings.own)) != queue.settings.own:
            queues.put(state, queue.name, texts, queue.reservation)
    for vnode in state.vnodes.values():
        old = vnodes.record_of(vnode)
        if (new := replace(old, settings=without(old.settings), reported=without(old.reported))) != old:
            vnodes.put(state, vnode.name, new)


def _need_own(state: State, name: str) -> Resource:
    resource = state.catalog.need(name)
    if resource.name in BUILT_IN:
        raise PbsError(errors.IVALREQ, f"{resource.name} is built in")
    return resource


def _edited(state: State, request: Request, old: Resource) -> Resource:
    texts = settings.edited(state, RESOURCE, {"type": old.type} | ({"flag": old.flags} if old.flags else {}), request)
    flags = "".join([flag for flag in "hqnfrim" if flag in texts.get("flag", "")])
    new = Resource(old.name, texts.get("type", "string"), flags)
    if set(flags) & set("qfn") and not new.numeric:
        raise bad_value("flag", "n, f and q are for resources that are used up, so for long, float and size")
    if new.used_on_vnode and not new.in_chunk:
        raise bad_value("flag", "n and f go with h")
    if "n" in flags and "f" in flags:
        raise bad_value("flag", "n and f exclude each other")
    if "r" in flags and "i" in flags:
        raise bad_value("flag", "r and i exclude each other")
    return new


def _require_unused(state: State, name: str, valued_on: tuple[str, ...] = _EVERYWHERE) -> None:
    """`valued_on` are the kinds of object on which a value counts as a use."""
    if user := next(_users(state, name, valued_on), None):
        kind, which = user
        raise PbsError(errors.RESCBUSY, f"{which} uses it", message=f"{errors.TEXTS[errors.RESCBUSY]} on {kind}")


def _users(state: State, name: str, valued_on: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    mention = re.compile(rf"(?<![\w-]){re.escape(name)}(?![\w-])", re.IGNORECASE).search

    def asks_for(ask: Ask) -> bool:
        return name in ask or bool(mention(ask[SCHEDSELECT])) or ask.place.group == name

    for ask, job_id in {job.ask: job.id for job in state.jobs.values()}.items():
        if asks_for(ask):
            yield "job", job_id
    for reservation in state.reservations.values():
        if asks_for(reservation.ask):
            yield "reservation", reservation.id
    owners = [("server", "the server", state.server)]
    owners += [("queue", queue.name, queue.settings) for queue in state.queues.values()]
    owners += [("node", vnode.name, vnode.settings) for vnode in state.vnodes.values()]
    naming = ("node_group_key", "job_sort_formula", "restrict_res_to_release_on_suspend", "resources_default.select")
    for kind, which, own in owners:
        for key, text in own.all.items():
            if (kind in valued_on and key.partition(".")[2] == name) or (key in naming and mention(text)):
                yield kind, which


def report(state: State, mom: str, resource: Resource) -> None:
    """Define a resource that a MoM has found, unless it is known."""
    if state.catalog.find(resource.name):
        return
    if (
        RESOURCE_NAME.fullmatch(resource.name)
        and resource.type in _FOUND_TYPES
        and set(resource.flags) <= set("qfnhrim")
    ):
        put(state, resource)
    else:
        state.log(ADMIN, "Node", mom, f"Not taken from its MoM: the resource {resource.name[:80]!r}")


def put(state: State, resource: Resource) -> None:
    state.catalog[resource.name] = resource
    state.save("resource", resource.name, resource)
    _redefined(state)


def _redefined(state: State) -> None:
    state.asks.forget()
    hooks.resources_changed(state)
    state.policy_changed()
    for vnode in state.vnodes.values():
        vnodes.derive(state, vnode)
