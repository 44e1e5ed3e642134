"""The IFL calls that ask. A list with nothing in it is None, with pbs_errno 0."""

from qyard.client import fields
from qyard.client.connection import Change, Connection, Refusal, raise_refusal
from qyard.client.ifl.handles import returns_value
from qyard.client.ifl.structures import attrl, batch_status, each, full_name, operations

Text = str | None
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
    targets = [target for name in names if (target := connection.local(name))]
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


def _job_options(extend: Text) -> dict[str, str]:
    return {option: "1" for letter, option in (("x", "history"), ("t", "subjobs")) if letter in (extend or "").lower()}


def _criteria(criteria: attrl | None) -> tuple[list[str], list[Change]]:
    conditions = [(name, "eq" if how == "=" else how, value) for name, how, value in operations(criteria)]
    queues = [value for name, _, value in conditions if name == "destination"]
    return queues, [condition for condition in conditions if condition[0] != "destination"]


@returns_value
def pbs_statjob(connection: Connection, jobs: Text, wanted: attrl | None, extend: Text) -> Found:
    return _status(connection, "job", (jobs or "").split(","), wanted, _job_options(extend))


@returns_value
def pbs_selstat(connection: Connection, criteria: attrl | None, wanted: attrl | None, extend: Text) -> Found:
    queues, conditions = _criteria(criteria)
    return _status(connection, "job", queues, wanted, _job_options(extend), conditions)


@returns_value
def pbs_selectjob(connection: Connection, criteria: attrl | None, extend: Text) -> list[str] | None:
    queues, conditions = _criteria(criteria)
    options = fields.columns(["job_state"]) | _job_options(extend)
    pages = connection.status("job", queues, options, raise_refusal, conditions)
    return [job for page in pages for job in page[::2] if "subjobs" not in options or "[]" not in job] or None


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
    return _status(connection, "resource", [name or ""], wanted)


@returns_value
def pbs_stathook(connection: Connection, name: Text, wanted: attrl | None, extend: Text) -> Found:
    return _status(connection, "hook", [name or ""], wanted)


def pbs_statfree(found: object) -> None:
    """Python frees it."""
