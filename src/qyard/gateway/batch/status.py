"""Answers the requests that only ask."""

from collections.abc import AsyncIterator

from qyard.client import fields
from qyard.client.connection import raise_refusal
from qyard.client.ifl import attribute_names, calls, constants
from qyard.client.ifl.structures import attrl, each, full_name
from qyard.client.protocol import Change, Refusal
from qyard.gateway.batch import dis, replies
from qyard.gateway.batch.requests import Kind, Request
from qyard.gateway.upstream import Upstream
from qyard.model import errors
from qyard.model.attributes import config, jobs
from qyard.model.attributes.table import Table
from qyard.model.errors import PbsError

_KINDS: dict[Kind, tuple[str, int, Table | None]] = {
    Kind.STATUS_JOB: ("job", constants.MGR_OBJ_JOB, jobs.JOB),
    Kind.SELECT_STATUS: ("job", constants.MGR_OBJ_JOB, jobs.JOB),
    Kind.STATUS_QUEUE: ("queue", constants.MGR_OBJ_QUEUE, config.QUEUE),
    Kind.STATUS_SERVER: ("server", constants.MGR_OBJ_SERVER, config.SERVER),
    Kind.STATUS_NODE: ("node", constants.MGR_OBJ_NODE, config.NODE),
    Kind.STATUS_RESERVATION: ("resv", constants.MGR_OBJ_RESV, jobs.RESERVATION),
    Kind.STATUS_SCHEDULER: ("sched", constants.MGR_OBJ_SCHED, config.SCHED),
    Kind.STATUS_RESOURCE: ("resource", constants.MGR_OBJ_RSC, config.RESOURCE),
    Kind.STATUS_HOOK: ("hook", constants.MGR_OBJ_HOOK, None),
}
KINDS = _KINDS.keys()
_OF_OPENPBS = {name for constant, name in vars(attribute_names).items() if constant.startswith("ATTR_")}
_TYPE_NUMBERS = {"long": 1, "duration": 1, "string": 3, "string_array": 4, "size": 5, "boolean": 11, "float": 14}
_FLAG_BITS = {"m": 0x400, "q": 0x4000, "n": 0x8000, "f": 0x10000, "h": 0x20000, "r": -0x2, "i": -0x3}
_ALL_MAY_READ_AND_WRITE = 0x3F
_IS_ARRAY = ("array", "eq", "True")
# qmgr prints only the resources that follow one of this name.
_END_OF_BUILT_IN = "|unknown|"
_MEMO_SIZE = 20_000
_MEMO_FIELD_LENGTH = 1000


class _Encodings(dict[str, tuple[bytes, int]]):
    """Each field's attribute entries, and how many they are. Most fields recur from one object to the next."""

    def __missing__(self, field: str) -> tuple[bytes, int]:
        entries = []
        for kind, name, text in fields.flatten(field):
            attribute, _, resource = name.partition(".")
            entries += [dis.attribute(attribute, resource, one) for one in _values(kind, text)]
        found = b"".join(entries), len(entries)
        if len(field) < _MEMO_FIELD_LENGTH:
            if len(self) >= _MEMO_SIZE:
                self.clear()
            self[field] = found
        return found


_encodings = _Encodings()


def _values(kind: str, text: str) -> list[str]:
    return text.split(",") if kind == fields.LIMITS else [text]


async def answer(upstream: Upstream, local: calls.Local, request: Request) -> AsyncIterator[bytes]:
    """The parts of a reply. It fails only if nothing that was named is found."""
    kind, number, table = _KINDS[request.kind]
    targets, conditions = _subjects(local, request)
    options = _wanted(table, request.body[1]) | (calls.job_options(request.extend) if kind == "job" else {})
    refusals: list[Refusal] = []
    prefix = dis.integer(number)
    objects: list[bytes] = []
    # A subjob does not show `array`, but meets a condition on it.
    only_arrays = "subjobs" in options and _IS_ARRAY in conditions
    conditions = [condition for condition in conditions if not (only_arrays and condition == _IS_ARRAY)]
    if kind == "resource" and "p" in request.extend and not targets:
        objects.append(prefix + dis.string(_END_OF_BUILT_IN) + dis.integer(0))
    elif kind == "resource":
        options["built_in"] = "1"
    # One page is held back, as the last part must say that it is.
    async for page in upstream.status(kind, targets, options, refusals.append, conditions):
        if objects:
            yield replies.listing(replies.STATUS, objects, is_part=True)
        objects = []
        for name, found in fields.objects([page]):
            if only_arrays and "[" not in name:
                continue
            if kind == "resource" and "p" in request.extend:
                found = _in_numbers(found)
            entries, counts = zip((b"", 0), *map(_encodings.__getitem__, found), strict=True)
            objects.append(b"".join((prefix, dis.string(name), dis.integer(sum(counts)), *entries)))
    if refusals and not objects:
        raise refusals[0]
    if kind == "node" and not objects:
        raise PbsError(errors.NONODES)
    yield replies.listing(replies.STATUS, objects)


def _subjects(local: calls.Local, request: Request) -> tuple[list[str], list[Change]]:
    if request.kind == Kind.SELECT_STATUS:
        queues, conditions = calls.selection(request.body[0])
        return calls.status_targets(local, queues), conditions
    if request.kind == Kind.STATUS_HOOK and request.extend == constants.PBS_HOOK:
        raise PbsError(errors.NOSUP, message="qyard has no built-in hooks")
    named: str = request.body[0]
    return calls.status_targets(local, named.split(",") if named[:1].isdigit() else [named]), []


def _wanted(table: Table | None, wanted: attrl | None) -> dict[str, str]:
    """An attribute that only OpenPBS has is unset here, not unknown: its commands ask for such."""
    if wanted is None:
        return {}
    links = [link for link in each(wanted) if table is None or link.name in table or link.name not in _OF_OPENPBS]
    return {"attributes": ",".join(map(full_name, links))}


def _in_numbers(found: list[str]) -> list[str]:
    texts = {name: text for _, name, text in map(fields.split_field, found)}
    flags = _ALL_MAY_READ_AND_WRITE + sum(_FLAG_BITS[flag] for flag in texts.get("flag", ""))
    types = [f"ntype={_TYPE_NUMBERS[texts['type']]}"] if "type" in texts else []
    return [*types, f"nflag={flags}"]


async def select(upstream: Upstream, local: calls.Local, request: Request) -> bytes:
    queues, conditions = calls.selection(request.body[0])
    options = fields.columns([]) | calls.job_options(request.extend)
    pages = upstream.status("job", calls.status_targets(local, queues), options, raise_refusal, conditions)
    found = calls.selected([job async for page in pages for job in page], options)
    return replies.listing(replies.SELECT, [dis.string(job) for job in found])


async def locate(upstream: Upstream, local: calls.Local, request: Request) -> bytes:
    if not (job := local(request.body[0]))[:1].isdigit():
        raise PbsError(errors.UNKJOBID)
    async for _ in upstream.status("job", [job], fields.columns([]), raise_refusal):
        pass
    return replies.text(replies.LOCATE, upstream.home.server_name)


async def site_defaults(upstream: Upstream) -> str:
    pages = upstream.status("server", [], fields.columns(["default_qsub_arguments"]), raise_refusal)
    return "".join([text async for _, text in pages])
