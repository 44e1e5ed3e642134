"""The IFL calls that change something."""

from qyard.client.connection import Connection
from qyard.client.ifl import calls
from qyard.client.ifl.calls import Call, Text
from qyard.client.ifl.error_numbers import PBSE_BADSCRIPT
from qyard.client.ifl.handles import returns_code, returns_value
from qyard.client.ifl.structures import attrl, batch_deljob_status
from qyard.client.options import UsageError
from qyard.client.script import clean_script, read_script
from qyard.model import errors
from qyard.model.errors import PbsError


def _ask(connection: Connection, call: Call, data: bytes = b"") -> str:
    return " ".join(connection.request(*call, data).accepted())


@returns_value
def pbs_submit(connection: Connection, attributes: attrl | None, script: Text, destination: Text, extend: Text) -> str:
    """As in PBS, directives in the script are not read."""
    try:
        data = clean_script(read_script(script)) if script else b""
    except (OSError, UsageError):
        raise PbsError(PBSE_BADSCRIPT, message="cannot access script file") from None
    return _ask(connection, calls.submit(connection.local, attributes, destination), data)


@returns_value
def pbs_deljoblist(connection: Connection, jobs: list[str], count: int, extend: Text) -> batch_deljob_status | None:
    """The jobs that could not be deleted."""
    first = None
    reply = connection.request(*calls.delete(connection.local, jobs[:count], extend))
    for refusal in reversed(reply.refusals):
        failure = batch_deljob_status(refusal.target, refusal.code)
        failure.next, first = first, failure
    return first


@returns_code
def pbs_alterjob(connection: Connection, job: str, attributes: attrl | None, extend: Text) -> None:
    _ask(connection, calls.alter(connection.local, job, attributes))


@returns_code
def pbs_deljob(connection: Connection, job: str, extend: Text) -> None:
    _ask(connection, calls.delete(connection.local, [job], extend))


@returns_code
def pbs_holdjob(connection: Connection, job: str, types: Text, extend: Text) -> None:
    _ask(connection, calls.hold(connection.local, job, types))


@returns_code
def pbs_rlsjob(connection: Connection, job: str, types: Text, extend: Text) -> None:
    _ask(connection, calls.release(connection.local, job, types))


@returns_code
def pbs_movejob(connection: Connection, job: str, destination: Text, extend: Text) -> None:
    _ask(connection, calls.move(connection.local, job, destination))


@returns_code
def pbs_orderjob(connection: Connection, job: str, other: str, extend: Text) -> None:
    _ask(connection, calls.order(connection.local, job, other))


@returns_code
def pbs_rerunjob(connection: Connection, job: str, extend: Text) -> None:
    _ask(connection, calls.rerun(connection.local, job, extend))


@returns_code
def pbs_relnodesjob(connection: Connection, job: str, vnodes: Text, extend: Text) -> None:
    _ask(connection, calls.release_nodes(connection.local, job, vnodes, extend))


@returns_code
def pbs_runjob(connection: Connection, job: str, vnodes: Text, extend: Text) -> None:
    _ask(connection, calls.run(connection.local, job, vnodes))


@returns_code
def pbs_sigjob(connection: Connection, job: str, signal: str, extend: Text) -> None:
    _ask(connection, calls.signal(connection.local, job, signal))


@returns_code
def pbs_msgjob(connection: Connection, job: str, streams: int, text: str, extend: Text) -> None:
    _ask(connection, calls.message(connection.local, job, streams, text))


@returns_code
def pbs_manager(
    connection: Connection, command: int, kind: int, name: Text, attributes: attrl | None, extend: Text
) -> None:
    _ask(connection, calls.manage(connection.local, command, kind, name, attributes))


@returns_code
def pbs_terminate(connection: Connection, manner: int, extend: Text) -> None:
    _ask(connection, calls.terminate(manner))


@returns_code
def pbs_delresv(connection: Connection, reservation: str, extend: Text) -> None:
    _ask(connection, calls.delete_reservation(connection.local, reservation))


@returns_value
def pbs_submit_resv(connection: Connection, attributes: attrl | None, extend: Text) -> str:
    """The id and the answer, as in `R3.svr CONFIRMED`."""
    return _ask(connection, calls.submit_reservation(attributes, extend))


@returns_value
def pbs_modify_resv(connection: Connection, reservation: str, attributes: attrl | None, extend: Text) -> str:
    """The id and the answer, as in `R3.svr ALTER REQUESTED`."""
    return _ask(connection, calls.alter_reservation(connection.local, reservation, attributes, extend))


@returns_code
def unsupported(connection: Connection, *arguments: object) -> None:
    raise PbsError(errors.NOSUP)
