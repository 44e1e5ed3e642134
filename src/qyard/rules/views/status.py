"""Answers a status request, a page at a time. The state may change between pages."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import islice
from typing import TypeVar

from qyard.model import bounds, errors, values
from qyard.model.attributes.table import NOBODY
from qyard.model.errors import PbsError
from qyard.model.job import FINISHED, Job
from qyard.model.request import OPERATOR, Request
from qyard.model.resources import BUILT_IN
from qyard.model.state import State
from qyard.rules.cluster import hooks
from qyard.rules.jobs import ids
from qyard.rules.reservations import course
from qyard.rules.views import config, selection, vnodes
from qyard.rules.views.fields import Planner, View
from qyard.rules.views.jobs import job_view

T = TypeVar("T")
# The joined fields of some objects, which is empty if none met the conditions; or a target that is refused.
Page = str | tuple[str, PbsError]
# How many values a page holds, so that making one takes about two milliseconds.
_VALUES = 20_000
# Values may be huge, so a page's length is looked at after every few objects.
_PAGE_LETTERS, _STEP = 1 << 20, 32
# How many tests of a job take as long. Each page waits for a turn of its own, even if nothing is on it.
_LOOKS = 8_000


def pages(state: State, request: Request, advisor: Planner, scheduling: bool = False) -> Iterator[Page]:
    caller, settable = request.caller, "settable" in request.options
    match kind := request.options.get("kind", "job"):
        case "job":
            return _jobs(state, request, job_view(state, caller, advisor), advisor)
        case "server":
            return _all(request, config.server_view(state, caller, scheduling), [state])
        case "sched":
            return _named(request, config.sched_view(state, caller, scheduling), {"default": state}, errors.UNKSCHED)
        case "queue":
            queues = {name: queue for name, queue in state.queues.items() if not (settable and queue.reservation)}
            return _named(request, config.queue_view(state, caller), queues, errors.UNKQUE, _local(state))
        case "node":
            return _named(request, vnodes.vnode_view(state, caller, settable), state.vnodes, errors.UNKNODE)
        case "host":
            hosts: dict[str, vnodes.Host] = {
                host: [state.vnodes[name] for name in names]
                for host, names in state.hosts.items()
                if not request.targets or host in request.targets
            }
            return _named(request, vnodes.host_view(state, caller), hosts, errors.UNKNODE)
        case "resv":
            view = config.reservation_view(state, caller)
            return _named(request, view, state.reservations, errors.UNKRESVID, lambda text: course.full_id(state, text))
        case "hook":
            hooks.require_root(state, caller)
            return _named(request, config.hook_view(caller), state.hooks, errors.HOOKERROR, message="hook not found")
        case "resource":
            built_in = (request.targets or "built_in" in request.options) and not settable
            resources = {
                name: one
                for name, one in state.catalog.items()
                if (built_in or name not in BUILT_IN) and ("i" not in one.flags or caller.rank >= OPERATOR)
            }
            return _named(request, config.resource_view(caller), resources, errors.UNKRESC)
    raise PbsError(errors.NOSUP, f"qyard has no objects of the kind {kind!r}")


def _local(state: State) -> Callable[[str], str]:
    return lambda text: text.partition("@")[0] if ids.is_here(state, text.partition("@")[2]) else text


def _writer(request: Request, view: View[T]) -> tuple[Callable[[list[T]], Iterator[str]], int]:
    """What makes pages, and how many objects usually go on one."""
    options = request.options
    names = values.parse_words(options["attributes"]) if "attributes" in options else None
    if names and len(names) > bounds.COLUMNS:
        raise PbsError(errors.IVALREQ, f"a request may name {bounds.COLUMNS} attributes")
    if "columns" in options:
        if names and max(Counter(name.lower().rstrip(".") for name in names).values()) > 2:
            raise PbsError(errors.IVALREQ, "a column may be named at most twice")
        return partial(_cut, view.as_columns(names or [])), _VALUES // (len(names or []) + 4)
    if "settable" in options:
        names = [name for name in names or view.table if view.table.need(name.partition(".")[0]).write != NOBODY]
    return partial(_cut, view.as_fields(names)), _VALUES // (len(view.table if names is None else names) + 4)


def _cut(write: Callable[[list[T]], str], objects: list[T]) -> Iterator[str]:
    parts, length = [], 0
    for at in range(0, len(objects), _STEP):
        parts.append(write(objects[at : at + _STEP]))
        if (length := length + len(parts[-1])) > _PAGE_LETTERS and at + _STEP < len(objects):
            yield "\0".join(parts)
            parts, length = [], 0
    yield "\0".join(parts)


def _all(request: Request, view: View[T], objects: Iterable[T]) -> Iterator[Page]:
    write, size = _writer(request, view)
    remaining = iter(objects)
    while some := list(islice(remaining, size // 4)):
        yield from write(some)


def _named(
    request: Request,
    view: View[T],
    objects: Mapping[str, T],
    unknown: int,
    name_of: Callable[[str], str] = str,
    message: str = "",
) -> Iterator[Page]:
    found: list[T] = [] if request.targets else list(objects.values())
    rest: Iterable[T] = objects.values()
    for target in request.targets:
        if (name := name_of(target)) in objects:
            found.append(objects[name])
        elif name in ("", "@default"):
            found += rest
            rest = []
        else:
            yield name, PbsError(unknown, message=message)
    yield from _all(request, view, found)


def _limit(request: Request) -> int:
    if not (text := request.options.get("limit")):
        return bounds.NUMBER
    if not (text.isdecimal() and len(text) < 19):
        raise PbsError(errors.BADATVAL, "a limit is a whole number")
    return int(text)


def _jobs(state: State, request: Request, view: View[Job], planner: Planner) -> Iterator[Page]:
    write, size = _writer(request, view)
    conditions = selection.tests(state, request, view)
    if any(name.startswith("estimated.") and comparison != "ne" for name, comparison, _ in request.changes):
        few = planner.may_have_estimates()
        conditions.insert(0, lambda job: job.id in few)
    size = min(size, _VALUES // (len(conditions) + 1))
    history = "history" in request.options
    if history or "subjobs" in request.options:
        size = most_looked_at = min(size, 300)
    else:
        most_looked_at = max(size, _LOOKS // (len(conditions) or 1))
    # Jobs named one by one share a page.
    waiting: list[Job] = []
    looked_at = 0
    wanted = _limit(request)
    for target in request.targets or [""]:
        target = ids.full(state, target)
        try:
            tests = conditions + selection.in_target(state, request, target)
            jobs = selection.candidates(state, request, target)
            while some := list(islice(jobs, min(size, most_looked_at - looked_at))):
                looked_at += len(some)
                for test in tests:
                    some = list(filter(test, some))
                some = (some if history else [job for job in some if job.state != FINISHED])[:wanted]
                waiting += some
                if not (wanted := wanted - len(some)):
                    break
                if looked_at >= most_looked_at or len(waiting) >= size:
                    yield from write(waiting)
                    waiting, looked_at = [], 0
        except PbsError as error:
            if error.code == errors.JOBHISTNOTSET:
                raise
            yield from write(waiting)
            waiting, looked_at = [], 0
            yield target, error
    yield from write(waiting)
