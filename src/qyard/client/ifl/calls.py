"""The request that each IFL call stands for. `pbs_ifl` and the batch gateway both go by this."""

from collections.abc import Callable
from typing import NamedTuple

from qyard.client.ifl import constants
from qyard.client.ifl.structures import assignments, attrl, operations
from qyard.client.protocol import Change
from qyard.model import errors
from qyard.model.errors import PbsError

Text = str | None
# Takes the server off NAME[@SERVER], or raises PbsError if it is another.
Local = Callable[[str], str]
_SELECT, _PLACE = "Resource_List.select", "Resource_List.place"

KINDS = {
    constants.MGR_OBJ_SERVER: "server",
    constants.MGR_OBJ_QUEUE: "queue",
    constants.MGR_OBJ_NODE: "node",
    constants.MGR_OBJ_RSC: "resource",
    constants.MGR_OBJ_SCHED: "sched",
    constants.MGR_OBJ_HOST: "host",
    constants.MGR_OBJ_HOOK: "hook",
}
_COMMANDS = {
    constants.MGR_CMD_CREATE: "create",
    constants.MGR_CMD_DELETE: "delete",
    constants.MGR_CMD_SET: "set",
    constants.MGR_CMD_UNSET: "unset",
}
_MANNERS = {constants.SHUT_IMMEDIATE: "immediate", constants.SHUT_DELAY: "delay", constants.SHUT_QUICK: "quick"}
_WITH_SCHEDULER, _WITH_MOMS = 0x10, 0x20
_EXTENSIONS = {constants.FORCE: "force", constants.DELETEHISTORY: "history", constants.NOMAIL: "nomail"}


class Call(NamedTuple):
    verb: str
    targets: list[str]
    options: dict[str, str]
    changes: list[Change] | None = None


def _switches(extend: Text) -> dict[str, str]:
    return {option: "1" for word, option in _EXTENSIONS.items() if word in (extend or "")}


def submit(local: Local, attributes: attrl | None, destination: Text) -> Call:
    queue = local(destination or "")
    return Call("submit", [], {"queue": queue} if queue else {}, assignments(attributes))


def alter(local: Local, job: str, attributes: attrl | None) -> Call:
    changes = [(name, "=" if value else "unset", value) for name, _, value in assignments(attributes)]
    return Call("alter", [local(job)], {}, changes)


def delete(local: Local, jobs: list[str], extend: Text) -> Call:
    return Call("delete", [local(job) for job in jobs], _switches(extend))


def hold(local: Local, job: str, types: Text) -> Call:
    return Call("hold", [local(job)], {"types": types or constants.USER_HOLD})


def release(local: Local, job: str, types: Text) -> Call:
    return hold(local, job, types)._replace(verb="release")


def move(local: Local, job: str, destination: Text) -> Call:
    return Call("move", [local(job)], {"queue": local(destination or "")})


def order(local: Local, job: str, other: str) -> Call:
    return Call("order", [local(job), local(other)], {})


def rerun(local: Local, job: str, extend: Text) -> Call:
    return Call("rerun", [local(job)], _switches(extend))


def run(local: Local, job: str, vnodes: Text) -> Call:
    return Call("run", [local(job)], {"vnodes": vnodes} if vnodes else {})


def signal(local: Local, job: str, name: str) -> Call:
    return Call("signal", [local(job)], {"signal": name})


def message(local: Local, job: str, streams: int, text: str) -> Call:
    chosen = {name: "1" for name, bit in (("output", constants.MSG_OUT), ("error", constants.MSG_ERR)) if streams & bit}
    return Call("message", [local(job)], {"text": text, **chosen})


def release_nodes(local: Local, job: str, vnodes: Text, keep: Text) -> Call:
    """`vnodes` are joined by +, and `keep` is as for pbs_release_nodes -k. With neither, all are released."""
    return Call("release_nodes", [local(job)], {"vnodes": vnodes} if vnodes else {"keep": keep} if keep else {})


def manage(local: Local, command: int, kind: int, name: Text, attributes: attrl | None) -> Call:
    if command not in _COMMANDS or kind not in KINDS:
        raise PbsError(errors.IVALREQ)
    changes = operations(attributes)
    if command == constants.MGR_CMD_UNSET:
        changes = [(attribute, "unset", "") for attribute, _, _ in changes]
    if KINDS[kind] == "server":
        names = []
    elif KINDS[kind] == "sched":
        names = [local(name or "") or "default"]
    else:
        names = [local(name or "") or "@default"]
    if names == ["@default"] and command in (constants.MGR_CMD_CREATE, constants.MGR_CMD_DELETE):
        raise PbsError(errors.IVAL_OBJ_NAME)
    return Call("manage", names, {"command": _COMMANDS[command], "kind": KINDS[kind]}, changes)


def terminate(manner: int) -> Call:
    if (how := _MANNERS.get(manner & ~(_WITH_SCHEDULER | _WITH_MOMS))) is None:
        raise PbsError(errors.NOSUP)
    return Call("shutdown", [], {"manner": how} | ({"moms": "1"} if manner & _WITH_MOMS else {}))


def submit_reservation(attributes: attrl | None, extend: Text) -> Call:
    # OpenPBS's pbs_rsub adds reserve_standing to a recurrence rule, which says as much by itself.
    changes = [change for change in assignments(attributes) if change[0] != "reserve_standing"]
    return _maintenance(changes) if "m" in (extend or "") else Call("resv_submit", [], {}, changes)


def _maintenance(changes: list[Change]) -> Call:
    """The select only names the hosts, which are taken whole."""
    texts = {name: text for name, _, text in changes}
    chunks = texts.get(_SELECT, "").split("+")
    hosts = [word[5:] for chunk in chunks for word in map(str.strip, chunk.split(":")) if word.startswith("host=")]
    if len(hosts) != len(chunks) or not all(hosts) or texts.get(_PLACE, "exclhost") != "exclhost":
        raise PbsError(errors.IVALREQ, "maintenance takes whole hosts: select=host=A+host=B, and place=exclhost")
    others = [change for change in changes if change[0] not in (_SELECT, _PLACE)]
    return Call("resv_submit", [], {"hosts": " ".join(hosts)}, others)


def alter_reservation(local: Local, reservation: str, attributes: attrl | None, extend: Text) -> Call:
    return Call("resv_alter", [local(reservation)], _switches(extend), assignments(attributes))


def delete_reservation(local: Local, reservation: str) -> Call:
    return Call("resv_delete", [local(reservation)], {})


def status_targets(local: Local, names: list[str]) -> list[str]:
    return [target for name in names if (target := local(name))]


def job_options(extend: Text) -> dict[str, str]:
    return {option: "1" for letter, option in (("x", "history"), ("t", "subjobs")) if letter in (extend or "").lower()}


def selection(criteria: attrl | None) -> tuple[list[str], list[Change]]:
    """The queues to look in, and the conditions."""
    conditions = [(name, "eq" if how == "=" else how, value) for name, how, value in operations(criteria)]
    queues = [value for name, _, value in conditions if name == "destination"]
    return queues, [condition for condition in conditions if condition[0] != "destination"]


def selected(jobs: list[str], options: dict[str, str]) -> list[str]:
    """Where subjobs are asked for, they stand in for their arrays."""
    return [job for job in jobs if "[]" not in job] if "subjobs" in options else jobs
