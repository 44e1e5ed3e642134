"""From attribute text to a job's own fields, for a submission or an alteration."""

import posixpath

from msgspec import Struct

from qyard.model import errors, indices, values
from qyard.model.ask import Ask
from qyard.model.attributes.jobs import JOB
from qyard.model.attributes.table import bad_value
from qyard.model.errors import PbsError
from qyard.model.job import Array, Job
from qyard.model.request import MANAGER, Caller, Request
from qyard.model.shared import Shared, share
from qyard.model.state import State
from qyard.model.variables import join_variables, split_variables
from qyard.rules import access, asking
from qyard.rules.jobs import holds

# Attributes that a job keeps in fields of its own.
FIELDS = (
    "Job_Name",
    "Output_Path",
    "Error_Path",
    "Hold_Types",
    "Execution_Time",
    "Variable_List",
    "depend",
    "comment",
    "run_count",
    "eligible_time",
)
_RESOURCE = "Resource_List."


class Parsed(Struct):
    """A submission's attributes, checked and sorted out. Many submissions in a row have the same."""

    fields: dict[str, str]
    attrs: Shared
    given: Shared
    environment: bytes
    workdir: str


def parse(state: State, request: Request, queue: str) -> Parsed:
    caller, texts = request.caller, dict[str, str]()
    JOB.apply(texts, request.changes, caller.rank, state.catalog)
    holds.require_may_place(caller, texts.get("Hold_Types", ""))
    if asking.SELECT in texts:
        asking.check_rights(state, texts[asking.SELECT], caller.rank)
    JOB.apply(texts, request.edits, MANAGER, state.catalog)
    if texts.get("interactive") == "True":
        texts["Rerunable"] = "False"
    fields, attrs, given = sort_out(texts)
    check_array_attributes(attrs)
    variables = split_variables(fields.pop("Variable_List", "")) | {"PBS_O_QUEUE": queue, "PBS_O_HOST": caller.host}
    return Parsed(fields, attrs, given, encode_environment(variables), variables.get("PBS_O_WORKDIR", ""))


def sort_out(texts: dict[str, str]) -> tuple[dict[str, str], Shared, Shared]:
    """The texts for a job's own fields, its `attrs` and its `given`."""
    fields = {name: texts[name] for name in FIELDS if name in texts}
    rest = sorted((name, text) for name, text in texts.items() if name not in fields)
    attrs = {name: text for name, text in rest if not name.startswith(_RESOURCE)}
    given = {name.removeprefix(_RESOURCE): text for name, text in rest if name.startswith(_RESOURCE)}
    return fields, share(attrs), share(given)


def encode_environment(variables: dict[str, str]) -> bytes:
    return join_variables(variables).encode("utf-8", "surrogateescape")


def environment_of(state: State, job: Job) -> str:
    return state.archive.text(job.environment).decode("utf-8", "surrogateescape")


def check_array_attributes(attrs: Shared) -> None:
    is_array = "array_indices_submitted" in attrs
    if attrs.get("interactive") == "True" and is_array:
        raise bad_value("interactive", "an array cannot be interactive")
    if attrs.get("interactive") == "True" and attrs.get("Rerunable") != "False":
        raise bad_value("Rerunable", "an interactive job is never rerunnable")
    if is_array and attrs.get("Rerunable") == "False":
        raise bad_value("Rerunable", "an array must be rerunnable")
    if is_array and attrs.get("create_resv_from_job") == "True":
        raise bad_value("create_resv_from_job", "a reservation cannot be made from an array")
    if not is_array and "max_run_subjobs" in attrs:
        raise PbsError(errors.NOTARRAY_ATTR, "only an array has subjobs", attribute="max_run_subjobs")


def draft(state: State, caller: Caller, parsed: Parsed, queue: str, ask: Ask, number: int) -> Job:
    fields, now = parsed.fields, int(state.now)
    user, group = accounts(state, caller, parsed.attrs)
    array = None
    if submitted := parsed.attrs.get("array_indices_submitted"):
        spans = indices.parse(submitted)
        array = Array(spans, spans.copy(), indices.count(spans))
    job = Job(
        id=f"{number}{'[]' if array else ''}.{state.name}",
        number=number,
        name=fields.get("Job_Name", "STDIN"),
        owner=caller.user,
        host=caller.host,
        user=user,
        group=group,
        queue=queue,
        ask=ask,
        attrs=parsed.attrs,
        given=parsed.given,
        rank=number,
        ctime=now,
        qtime=now,
        mtime=now,
        array=array,
    )
    set_fields(job, {"Output_Path": "", "Error_Path": ""} | fields, parsed.workdir)
    return job


def set_fields(job: Job, fields: dict[str, str], workdir: str) -> None:
    """An empty text puts a field back to its default."""
    for name, text in fields.items():
        match name:
            case "Job_Name":
                job.name = text or "STDIN"
            case "Output_Path":
                job.output = _stream_path(job, text, "o", workdir)
            case "Error_Path":
                job.error = _stream_path(job, text, "e", workdir)
            case "Hold_Types":
                job.holds = holds.in_order(text)
            case "Execution_Time":
                job.not_before = int(text or 0)
            case "comment":
                job.comment = text
            case "run_count":
                job.run_count = int(text or 0)
            case "eligible_time":
                job.eligible = values.parse_duration(text or "0")


def _stream_path(job: Job, typed: str, letter: str, workdir: str) -> str:
    """With a host, a relative path starts at the home directory there. Without, at the submitter's directory."""
    host, colon, path = typed.partition(":")
    if not colon or not host or "/" in host:
        host, path = job.host, posixpath.join(workdir, typed) if typed else ""
    if not path:
        name = f"{job.name}.{letter}{job.number}{'.^array_index^' if job.array else ''}"
        path = name if colon else posixpath.join(workdir, name)
    return f"{host}:{path}"


def accounts(state: State, caller: Caller, attrs: Shared) -> tuple[str, str]:
    """The user and the group that a job of this caller runs under."""
    user = _for_this_host(state, attrs.get("User_List")) or caller.user
    if user != caller.user and not caller.root:
        raise PbsError(errors.BADUSER, f"a job runs under its owner's account, and {user} is not {caller.user}")
    if (group := state.directory.group_of(user)) is None:
        raise PbsError(errors.BADUSER, f"{state.name} has no account called {user}")
    if user == "root":
        roots = state.server.words("acl_roots")
        if not (access.listed(roots, [caller.user], caller.host) if roots else caller.root):
            raise PbsError(errors.BADUSER, "the server's acl_roots does not let this root run jobs")
    if (wanted := _for_this_host(state, attrs.get("group_list"))) and wanted != group:
        if wanted not in state.directory.groups_of(user):
            raise PbsError(errors.BADGRP, f"{user} is not a member of the group {wanted}")
        return user, wanted
    return user, group


def _for_this_host(state: State, text: str | None) -> str | None:
    """From `NAME[@HOST],...`, the name for the server's host, else the one for any host."""
    if not text:
        return None
    by_host = {host.partition(".")[0]: name for name, _, host in (w.partition("@") for w in values.parse_words(text))}
    return by_host.get(state.name.partition(".")[0]) or by_host.get("")
