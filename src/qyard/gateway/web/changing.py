"""Requests that change jobs, queues, nodes and reservations."""

from msgspec import structs

from qyard.client.exceptions import Denied
from qyard.client.protocol import Change
from qyard.gateway.web import translate
from qyard.gateway.web.calls import Accepted, Call
from qyard.gateway.web.listing import one_name
from qyard.gateway.web.schemas import Attributes, NewObject, NewReservation, Nothing, Patient, PatientForced
from qyard.model import errors
from qyard.model.errors import PbsError
from qyard.model.request import SET, UNSET


async def on_job(verb: str, call: Call, *given: Nothing) -> None:
    """The fields of the query and of the body are the verb's options."""
    named = {name: value for part in given for name, value in structs.asdict(part).items() if value is not False}
    options = {name: "1" if value is True else str(value) for name, value in named.items()}
    await call.ask(verb, [one_name("job", call.id)], options)


async def alter_job(call: Call, query: Nothing, attributes: Attributes) -> None:
    await call.ask("alter", [one_name("job", call.id)], {}, _some_changes(attributes))


async def create(kind: str, call: Call, query: Nothing, new: NewObject) -> object:
    await _manage(call, "create", kind, new.id, translate.changes(new.attributes))
    return {"id": new.id}


async def alter(kind: str, call: Call, query: Nothing, attributes: Attributes) -> None:
    changes = _some_changes(attributes)
    await _manage(call, "unset" if all(how == UNSET for _, how, _ in changes) else "set", kind, call.id, changes)


async def delete(kind: str, call: Call, query: Nothing) -> None:
    await _manage(call, "delete", kind, call.id, [])


async def _manage(call: Call, command: str, kind: str, name: str, changes: list[Change]) -> None:
    await call.ask("manage", [one_name(kind, name)], {"command": command, "kind": kind}, changes)


async def reserve(call: Call, query: Patient, new: NewReservation) -> object:
    changes = translate.changes(new.attributes)
    if new.hosts:  # Maintenance is confirmed at once.
        return _booked(*await call.ask("resv_submit", [], {"hosts": " ".join(new.hosts)}, changes))
    return _booked(*await call.ask("resv_submit", [], {}, changes + _patience(query, new.attributes)))


async def alter_reservation(call: Call, query: PatientForced, attributes: Attributes) -> object:
    changes = _some_changes(attributes) + _patience(query, attributes)
    return _booked(*await call.ask("resv_alter", [call.id], {"force": "1"} if query.force else {}, changes))


async def delete_reservation(call: Call, query: Nothing) -> None:
    await call.ask("resv_delete", [call.id], {})


def _patience(query: Patient, attributes: Attributes) -> list[Change]:
    if "interactive" in attributes:
        raise PbsError(errors.BADATVAL, "give the seconds to wait as ?wait=N", attribute="interactive")
    return [("interactive", SET, str(query.wait))] if query.wait else []


def _booked(reservation: str, answer: str) -> object:
    if answer == "DENIED":
        raise Denied(errors.RESCUNAV, "the scheduler found no room at that time", message=f"{reservation} DENIED")
    if answer == "CONFIRMED":
        return {"id": reservation, "answer": answer}
    return Accepted(202, {"id": reservation, "answer": "UNCONFIRMED"})


def _some_changes(attributes: Attributes) -> list[Change]:
    if not (changes := translate.changes(attributes)):
        raise PbsError(errors.IVALREQ, "name at least one attribute to change")
    return changes
