"""Which jobs a status request is about: its targets, and the conditions that qselect and `qstat -u` add."""

import heapq
import operator
from collections.abc import Callable, Iterator
from itertools import dropwhile

from qyard.model import errors, indices, values
from qyard.model.attributes.jobs import JOB
from qyard.model.attributes.kinds import Kind
from qyard.model.attributes.table import bad_value
from qyard.model.errors import PbsError
from qyard.model.job import FINISHED, Job
from qyard.model.request import Change, Request
from qyard.model.state import State
from qyard.rules import access
from qyard.rules.jobs import gates, ids
from qyard.rules.views.fields import View

Test = Callable[[Job], bool]
_COMPARISONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}


def candidates(state: State, request: Request, target: str) -> Iterator[Job]:
    """Lazy, so that a long history is read a page at a time. Raises PbsError for a bad target."""
    history = "history" in request.options
    if history and not state.server.flag("job_history_enable"):
        raise PbsError(errors.JOBHISTNOTSET)
    find = _named if target[:1].isdigit() else _listed
    jobs = find(state, request, target, history)
    return _with_subjobs(state, jobs) if "subjobs" in request.options else jobs


def _named(state: State, request: Request, job_id: str, history: bool) -> Iterator[Job]:
    for job in ids.find_all(state, job_id):
        access.require_sight(state, request.caller, job.owner)
        if job.state == FINISHED and not history:
            raise PbsError(errors.HISTJOBID)
        yield job


def _listed(state: State, request: Request, target: str, history: bool) -> Iterator[Job]:
    name, _, server = target.partition("@")
    queue = gates.find_queue(state, target) if name or not ids.is_here(state, server) else None
    if queue:
        live = state.jobs_of(queue.jobs)
    else:
        live = [job for job in state.jobs.values() if job.index is None] if state.subjobs else list(state.jobs.values())
    after = request.options.get("after")
    first, index = ids.position(after) if after else (0, -2)
    if first:
        live = [job for job in live if job.number >= first]
    live.sort(key=operator.attrgetter("number" if history or after is not None else "rank"))
    jobs: Iterator[Job] = iter(live)
    if history:
        # A job that ends while the pages go out is in both.
        listed = {job.number for job in live}
        finished = (job for job in state.archive.jobs(_owners(state, request), first) if job.number not in listed)
        jobs = heapq.merge(live, finished, key=operator.attrgetter("number"))
    if "live_subjobs" in request.options:
        jobs = _with_live_subjobs(state, jobs)
    return dropwhile(lambda job: job.number == first and _index(job) <= index, jobs) if after else jobs


def _index(job: Job) -> int:
    return -1 if job.index is None else job.index


def _with_live_subjobs(state: State, jobs: Iterator[Job]) -> Iterator[Job]:
    for job in jobs:
        yield job
        if job.array:
            yield from sorted(state.jobs_of(state.subjobs.get(job.id, ())), key=_index)


def _owners(state: State, request: Request) -> list[str] | None:
    if not access.sees_all_jobs(state, request.caller):
        return [request.caller.as_owner]
    for name, operation, text in request.changes:
        if (name, operation) == ("User_List", "eq"):
            return [word.partition("@")[0] for word in values.parse_words(text)]
    return None


def _with_subjobs(state: State, jobs: Iterator[Job]) -> Iterator[Job]:
    for job in jobs:
        yield job
        if job.array:
            for index in indices.each(job.array.submitted):
                yield ids.subjob(state, job, index)


def tests(state: State, request: Request, view: View[Job]) -> list[Test]:
    found = [_test(state, view, condition) for condition in request.changes]
    if not access.sees_all_jobs(state, request.caller):
        owner = request.caller.as_owner
        found.insert(0, lambda job: job.owner == owner)
    return found


def in_target(state: State, request: Request, target: str) -> list[Test]:
    name = target.partition("@")[0]
    if "history" in request.options and name and not name[0].isdigit():
        queue = gates.find_queue(state, target).name
        return [lambda job: job.queue == queue]
    return []


def _test(state: State, view: View[Job], condition: Change) -> Test:
    key, operation, text = condition
    if operation not in _COMPARISONS:
        raise PbsError(errors.IVALREQ, f"{operation!r} is not a comparison")
    equal = operation != "ne"
    if key == "job_state":
        return lambda job: (job.state in text) == equal
    if key == "User_List":
        owners = set(values.parse_words(text))
        return lambda job: (job.owner in owners or f"{job.owner}@{job.host}" in owners) == equal
    if key in ("queue", "destination"):
        queue = gates.find_queue(state, text).name if text.partition("@")[0] else None
        return lambda job: queue is None or (job.queue == queue) == equal
    get, read, compare = view.column(key), _reader(state, key), _COMPARISONS[operation]
    try:
        wanted = read(text)
    except ValueError as error:
        raise bad_value(key, str(error)) from None
    return lambda job: bool(compare(read(have), wanted)) if (have := get(job)) else not equal


def _reader(state: State, key: str) -> Callable[[str], object]:
    """Makes a text comparable."""
    name, _, resource_name = key.partition(".")
    attribute = JOB.need(name)
    if attribute.name == "estimated":
        return values.parse_integer if resource_name == "start_time" else str
    if not isinstance(attribute.kind, Kind):
        resource = state.catalog.need(resource_name)
        return (lambda text: resource.amount(resource.canonical(text))) if resource.numeric else resource.canonical
    if attribute.kind.letter in "nt":
        return values.parse_integer
    special: dict[str, Callable[[str], object]] = {"Hold_Types": sorted, "eligible_time": values.parse_duration}
    return special.get(attribute.name, attribute.kind.canonical if attribute.kind.name == "boolean" else str)
