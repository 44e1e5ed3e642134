"""qmgr's create, delete, set and unset."""

from collections.abc import Callable, Iterable

from qyard.model import errors
from qyard.model.effects import ADMIN
from qyard.model.errors import PbsError
from qyard.model.request import MANAGER, OPERATOR, Request
from qyard.model.state import State
from qyard.rules import access
from qyard.rules.cluster import hooks, queues, resources, settings, vnodes

Rule = Callable[[State, Request, str], None]

RULES: dict[tuple[str, str], Rule] = {
    ("set", "server"): settings.change_server,
    ("set", "sched"): settings.change_sched,
    ("create", "queue"): queues.create,
    ("set", "queue"): queues.change,
    ("delete", "queue"): queues.delete,
    ("create", "node"): vnodes.create,
    ("set", "node"): vnodes.change,
    ("set", "host"): vnodes.change_host,
    ("delete", "node"): vnodes.delete,
    ("create", "resource"): resources.create,
    ("set", "resource"): resources.change,
    ("delete", "resource"): resources.delete,
}
_LOG_KINDS = {"server": "Svr", "sched": "Sched", "queue": "Que", "node": "Node", "host": "Node", "resource": "Resc"}


def targets(state: State, request: Request) -> list[str]:
    """The names that a request is about, with `@default` spelled out."""
    kind = request.options.get("kind", "")
    if kind in ("server", "sched"):
        return request.targets or [""]
    kinds: dict[str, Iterable[str]] = {
        "queue": state.queues,
        "node": state.vnodes,
        "host": state.hosts,
        "hook": state.hooks,
    }
    everything = kinds.get(kind, ())
    if "@default" not in request.targets:
        return request.targets
    named = dict.fromkeys(request.targets)
    return [name for target in named for name in (everything if target == "@default" else [target])]


def manage(state: State, request: Request, name: str) -> None:
    command, kind = request.options.get("command", ""), request.options.get("kind", "")
    if kind == "hook":
        hooks.manage(state, request, name)
        return
    sets = command in ("set", "unset")
    if (rule := RULES.get(("set" if sets else command, kind))) is None:
        raise PbsError(errors.NOSUP, f"qyard cannot {command} a {kind}")
    access.require_rank(request.caller, OPERATOR if sets else MANAGER)
    rule(state, request, name)
    changes = ", ".join(" ".join(change) if command != "unset" else change[0] for change in request.changes)
    done = f"attributes {command}" if sets else f"{command}d"
    text = f"{done} at request of {request.caller}{changes and ': '}{changes}"
    state.log(ADMIN, _LOG_KINDS[kind], name or state.name, text)
