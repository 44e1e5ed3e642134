"""The API, as one table."""

from collections.abc import Iterator
from functools import partial

from qyard.gateway.web import changing, events, listing, metrics, submitting
from qyard.gateway.web import schemas as s
from qyard.gateway.web.calls import Call, Operation, Perform
from qyard.model.explanation import Explanation

API = "/api/v1"
_NO_CONTENT, _CREATED = 204, 201


async def _me(call: Call, query: s.Nothing) -> object:
    return call.bearer._asdict()


def _reading(noun: str, kind: str) -> Iterator[Operation]:
    path = f"{API}/{noun}s"
    lister, query = (
        (listing.list_jobs, s.ListedJobs) if kind == "job" else (partial(listing.list_others, kind), s.Listed)
    )
    yield Operation("GET", path, f"list_{noun}s", f"List {noun}s", lister, query, answer=s.Page)
    show = partial(listing.show, kind)
    yield Operation("GET", path + "/{id}", f"show_{noun}", f"Show a {noun}", show, s.Shown, answer=s.Object)
    if kind in ("job", "resv"):
        why, summary = partial(listing.why, kind), "What it waits for, or what became of it, as `qyard why` tells it"
        yield Operation("GET", path + "/{id}/why", f"explain_{noun}", summary, why, answer=Explanation)


def _creating(noun: str, perform: Perform, body: type, query: type = s.Nothing, answer: type = s.Made) -> Operation:
    return Operation(
        "POST", f"{API}/{noun}s", f"create_{noun}", f"Make a {noun}", perform, query, body, answer, _CREATED
    )


def _jobs() -> Iterator[Operation]:
    yield from _reading("job", "job")
    yield _creating("job", submitting.submit, s.NewJob)
    one = API + "/jobs/{id}"
    summary = "Make all of the changes or none, as qalter does"
    yield Operation("PATCH", one, "alter_job", summary, changing.alter_job, body=s.Attributes, status=_NO_CONTENT)
    for verb, command, query, body in (
        ("delete", "qdel", s.Forced, None),
        ("hold", "qhold", s.Holds, None),
        ("release", "qrls", s.Holds, None),
        ("rerun", "qrerun", s.Forced, None),
        ("signal", "qsig", s.Nothing, s.Signal),
        ("move", "qmove", s.Nothing, s.Move),
    ):
        method, path = ("DELETE", one) if verb == "delete" else ("POST", f"{one}/{verb}")
        perform, summary = partial(changing.on_job, verb), f"{verb.capitalize()} a job, as {command} does"
        yield Operation(method, path, f"{verb}_job", summary, perform, query, body, status=_NO_CONTENT)


def _managed(kind: str) -> Iterator[Operation]:
    yield from _reading(kind, kind)
    yield _creating(kind, partial(changing.create, kind), s.NewObject)
    one = f"{API}/{kind}s/{{id}}"
    alter, delete = partial(changing.alter, kind), partial(changing.delete, kind)
    yield Operation("PATCH", one, f"alter_{kind}", f"Change a {kind}", alter, body=s.Attributes, status=_NO_CONTENT)
    yield Operation("DELETE", one, f"delete_{kind}", f"Delete a {kind}", delete, status=_NO_CONTENT)


def _reservations() -> Iterator[Operation]:
    yield from _reading("reservation", "resv")
    yield _creating("reservation", changing.reserve, s.NewReservation, s.Patient, s.Booked)
    one, alter, delete = API + "/reservations/{id}", changing.alter_reservation, changing.delete_reservation
    summary = "Change a reservation, as pbs_ralter does. If that is denied, with 409, it stays as it was"
    yield Operation("PATCH", one, "alter_reservation", summary, alter, s.PatientForced, s.Attributes, s.Booked)
    yield Operation("DELETE", one, "delete_reservation", "Delete a reservation", delete, status=_NO_CONTENT)


def _cluster() -> Iterator[Operation]:
    yield from _reading("resource", "resource")
    for noun, kind in (("server", "server"), ("scheduler", "sched")):
        show = partial(listing.show, kind)
        yield Operation("GET", f"{API}/{noun}", f"show_{noun}", f"Show the {noun}", show, s.Shown, answer=s.Object)
    yield Operation("GET", f"{API}/me", "show_me", "Whose the token is, and when it expires", _me, answer=s.Me)
    summary = "Hear of changes: `ready`, then an event named for each changed object's kind, or `lost`"
    yield Operation("GET", f"{API}/events", "events", summary, events.stream, s.Watched, answer=events.MEDIA_TYPE)
    yield Operation("GET", "/metrics", "metrics", "Gauges for Prometheus", metrics.scrape, answer=metrics.MEDIA_TYPE)


OPERATIONS = [*_jobs(), *_managed("queue"), *_managed("node"), *_reservations(), *_cluster()]
