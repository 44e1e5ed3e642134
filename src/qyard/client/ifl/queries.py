"""The IFL calls that ask. A list with nothing in it is None, with pbs_errno 0."""

from qyard.client import fields
from qyard.client.connection import Connection
from qyard.client.ifl import calls
from qyard.client.ifl.calls import Text
from qyard.client.ifl.handles import returns_value
from qyard.client.ifl.structures import attrl, batch_status, each, full_name
from qyard.client.protocol import Change, Refusal

Found = batch_status | None


def _status(
    connection: Connection,
    kind: str,
    names: list[str],
    wanted: attrl | None,
    options: dict[str, str] | None = None,
    conditions: list[Change] | None = None,
) -> Found:
    """It fails only if nothing that was named is found."""
    options = options or {}
    asked = {full_name(link) for link in each(wanted)}
    if asked:
        options["attributes"] = ",".join({name.partition(".")[0] for name in asked})
    refusals: list[Refusal] = []
    targets = calls.status_targets(connection.local, names)
    head = last = batch_status()
    for name, found in fields.objects(connection.status(kind, targets, options, refusals.append, conditions)):
        last.next = batch_status(name, _linked(found, asked))
        last = last.next
    if refusals and head is last:
        raise refusals[0]
    return head.next


def _linked(found: list[str], asked: set[str]) -> attrl | None:
    head = last = attrl()
    for field in found:
        for _, name, text in fields.flatten(field):
            attribute, _, resource = name.partition(".")
            if not asked or attribute in asked or name in asked:
                last.next = attrl(attribute, resource or None, text)
                last = last.next
    return head.next


@returns_value
def pbs_statjob(connection: Connection, jobs: Text, wanted: attrl | None, extend: Text) -> Found:
    return _status(connection, "job", (jobs or "").split(","), wanted, calls.job_options(extend))


@returns_value
def pbs_selstat(connection: Connection, criteria: attrl | None, wanted: attrl | None, extend: Text) -> Found:
    queues, conditions = calls.selection(criteria)
    return _status(connection, "job", queues, wanted, calls.job_options(extend), conditions)


@returns_value
def pbs_selectjob(connection: Connection, criteria: attrl | None, extend: Text) -> list[str] | None:
    queues, conditions = calls.selection(criteria)
    options, refusals = fields.columns([]) | calls.job_options(extend), list[Refusal]()
    pages = connection.status(
        "job", calls.status_targets(connection.local, queues), options, refusals.append, conditions
    )
    jobs = [job for page in pages for job in page]
    if refusals:
        raise refusals[0]
    return calls.selected(jobs, options) or None


@returns_value
def pbs_locjob(connection: Connection, job: str, extend: Text) -> str:
    _status(connection, "job", [job], attrl("job_state"))
    return connection.server_name


@returns_value
def pbs_statserver(connection: Connection, wanted: attrl | None, extend: Text) -> Found:
    return _status(connection, "server", [], wanted)


@returns_value
def pbs_statsched(connection: Connection, wanted: attrl | None, extend: Text) -> Found:
    return _status(connection, "sched", [], wanted)


@returns_value
def pbs_statque(connection: Connection, name: Text, wanted: attrl | None, extend: Text) -> Found:
    return _status(connection, "queue", [name or ""], wanted)


@returns_value
def pbs_statvnode(connection: Connection, name: Text, wanted: attrl | None, extend: Text) -> Found:
    return _status(connection, "node", [name or ""], wanted)


@returns_value
def pbs_stathost(connection: Connection, name: Text, wanted: attrl | None, extend: Text) -> Found:
    return _status(connection, "host", [name or ""], wanted)


@returns_value
def pbs_statresv(connection: Connection, name: Text, wanted: attrl | None, extend: Text) -> Found:
    return _status(connection, "resv", [name or ""], wanted)


@returns_value
def pbs_statrsc(connection: Connection, name: Text, wanted: attrl | None, extend: Text) -> Found:
    return _status(connection, "resource", [name or ""], wanted, {"built_in": "1"})


@returns_value
def pbs_stathook(connection: Connection, name: Text, wanted: attrl | None, extend: Text) -> Found:
    return _status(connection, "hook", [name or ""], wanted)


def pbs_statfree(found: object) -> None:
    """Python frees it."""
