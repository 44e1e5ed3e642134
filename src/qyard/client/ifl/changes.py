"""The IFL calls that change something."""

from qyard.client.connection import Change, Connection
from qyard.client.ifl import constants
from qyard.client.ifl.error_numbers import PBSE_BADSCRIPT
from qyard.client.ifl.handles import returns_code, returns_value
from qyard.client.ifl.structures import assignments, attrl, batch_deljob_status, operations
from qyard.client.options import UsageError
from qyard.client.script import clean_script, read_script
from qyard.model import errors
from qyard.model.errors import PbsError

Text = str | None

_COMMANDS = {
    constants.MGR_CMD_CREATE: "create",
    constants.MGR_CMD_DELETE: "delete",
    constants.MGR_CMD_SET: "set",
    constants.MGR_CMD_UNSET: "unset",
}
_KINDS = {
    constants.MGR_OBJ_SERVER: "server",
    constants.MGR_OBJ_QUEUE: "queue",
    constants.MGR_OBJ_NODE: "node",
    constants.MGR_OBJ_RSC: "resource",
    constants.MGR_OBJ_SCHED: "sched",
    constants.MGR_OBJ_HOST: "host",
    constants.MGR_OBJ_HOOK: "hook",
}
_MANNERS = {constants.SHUT_IMMEDIATE: "immediate", constants.SHUT_DELAY: "delay", constants.SHUT_QUICK: "quick"}
_WITH_SCHEDULER, _WITH_MOMS = 0x10, 0x20
_EXTENSIONS = {constants.FORCE: "force", constants.DELETEHISTORY: "history", constants.NOMAIL: "nomail"}


def _ask(
    connection: Connection, verb: str, targets: list[str], options: dict[str, str], changes: list[Change] | None = None
) -> str:
    reply = connection.request(verb, [connection.local(target) for target in targets], options, changes)
    if reply.refusals:
        raise reply.refusals[0]
    return " ".join(reply.values)


def _switches(extend: Text) -> dict[str, str]:
    return {option: "1" for word, option in _EXTENSIONS.items() if word in (extend or "")}


@returns_value
def pbs_submit(connection: Connection, attributes: attrl | None, script: Text, destination: Text, extend: Text) -> str:
    """As in PBS, directives in the script are not read."""
    try:
        data = clean_script(read_script(script)) if script else b""
    except (OSError, UsageError):
        raise PbsError(PBSE_BADSCRIPT, message="cannot access script file") from None
    queue = connection.local(destination or "")
    return connection.request("submit", None, {"queue": queue} if queue else {}, assignments(attributes), data).values[
        0
    ]


@returns_code
def pbs_alterjob(connection: Connection, job: str, attributes: attrl | None, extend: Text) -> None:
    changes = [(name, "=" if value else "unset", value) for name, _, value in assignments(attributes)]
    _ask(connection, "alter", [job], {}, changes)


@returns_code
def pbs_deljob(connection: Connection, job: str, extend: Text) -> None:
    _ask(connection, "delete", [job], _switches(extend))


@returns_value
def pbs_deljoblist(connection: Connection, jobs: list[str], count: int, extend: Text) -> batch_deljob_status | None:
    """The jobs that could not be deleted."""
    first = None
    reply = connection.request("delete", [connection.local(job) for job in jobs[:count]], _switches(extend))
    for refusal in reversed(reply.refusals):
        failure = batch_deljob_status(refusal.target, refusal.code)
        failure.next, first = first, failure
    return first


@returns_code
def pbs_holdjob(connection: Connection, job: str, types: Text, extend: Text) -> None:
    _ask(connection, "hold", [job], {"types": types or constants.USER_HOLD})


@returns_code
def pbs_rlsjob(connection: Connection, job: str, types: Text, extend: Text) -> None:
    _ask(connection, "release", [job], {"types": types or constants.USER_HOLD})


@returns_code
def pbs_movejob(connection: Connection, job: str, destination: Text, extend: Text) -> None:
    _ask(connection, "move", [job], {"queue": connection.local(destination or "")})


@returns_code
def pbs_orderjob(connection: Connection, job: str, other: str, extend: Text) -> None:
    _ask(connection, "order", [job, other], {})


@returns_code
def pbs_rerunjob(connection: Connection, job: str, extend: Text) -> None:
    _ask(connection, "rerun", [job], _switches(extend))


@returns_code
def pbs_runjob(connection: Connection, job: str, vnodes: Text, extend: Text) -> None:
    _ask(connection, "run", [job], {"vnodes": vnodes} if vnodes else {})


@returns_code
def pbs_sigjob(connection: Connection, job: str, signal: str, extend: Text) -> None:
    _ask(connection, "signal", [job], {"signal": signal})


@returns_code
def pbs_msgjob(connection: Connection, job: str, streams: int, text: str, extend: Text) -> None:
    chosen = {name: "1" for name, bit in (("output", constants.MSG_OUT), ("error", constants.MSG_ERR)) if streams & bit}
    _ask(connection, "message", [job], {"text": text, **chosen})


@returns_code
def pbs_manager(
    connection: Connection, command: int, kind: int, name: Text, attributes: attrl | None, extend: Text
) -> None:
    if command not in _COMMANDS or kind not in _KINDS:
        raise PbsError(errors.IVALREQ)
    changes = operations(attributes)
    if command == constants.MGR_CMD_UNSET:
        changes = [(attribute, "unset", "") for attribute, _, _ in changes]
    names = [] if _KINDS[kind] in ("server", "sched") else [connection.local(name or "") or "@default"]
    if names == ["@default"] and command in (constants.MGR_CMD_CREATE, constants.MGR_CMD_DELETE):
        raise PbsError(errors.IVAL_OBJ_NAME)
    reply = connection.request("manage", names, {"command": _COMMANDS[command], "kind": _KINDS[kind]}, changes)
    if reply.refusals:
        raise reply.refusals[0]


@returns_code
def pbs_terminate(connection: Connection, manner: int, extend: Text) -> None:
    if (how := _MANNERS.get(manner & ~(_WITH_SCHEDULER | _WITH_MOMS))) is None:
        raise PbsError(errors.NOSUP)
    _ask(connection, "shutdown", [], {"manner": how} | ({"moms": "1"} if manner & _WITH_MOMS else {}))


@returns_value
def pbs_submit_resv(connection: Connection, attributes: attrl | None, extend: Text) -> str:
    """The id and the answer, as in `R3.svr CONFIRMED`."""
    if "m" in (extend or ""):
        raise PbsError(errors.NOSUP, message="Make maintenance reservations with pbs_rsub --hosts")
    return _ask(connection, "resv_submit", [], {}, assignments(attributes))


@returns_value
def pbs_modify_resv(connection: Connection, reservation: str, attributes: attrl | None, extend: Text) -> str:
    """The id and the answer, as in `R3.svr ALTER REQUESTED`."""
    return _ask(connection, "resv_alter", [reservation], _switches(extend), assignments(attributes))


@returns_code
def pbs_delresv(connection: Connection, reservation: str, extend: Text) -> None:
    _ask(connection, "resv_delete", [reservation], {})


@returns_code
def unsupported(connection: Connection, *arguments: object) -> None:
    raise PbsError(errors.NOSUP)
