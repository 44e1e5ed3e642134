"""Whether a queue takes a job: its state, its access lists, and the limits on one job and on a backlog."""

from msgspec.structs import replace

from qyard.model import errors, values
from qyard.model.ask import Ask
from qyard.model.errors import PbsError
from qyard.model.job import Job
from qyard.model.limits import Entity, Limit
from qyard.model.queue import Queue
from qyard.model.settings import Settings
from qyard.model.state import State
from qyard.rules import access, asking
from qyard.rules.jobs import ids, ledger

# Refusals that may end by themselves, so that a routing queue keeps the job and tries again.
PASSING = (errors.QUNOENB, errors.MAXQUED, errors.ENTLIMCT, errors.ENTLIMRESC)
_BACKLOG_LIMITS = (("max_queued", False), ("queued_jobs_threshold", True))
_KINDS = {"u": "user", "g": "group", "p": "project"}

# The limit, the resource that it is on ("" for jobs), and whether it counts only jobs that are not running.
BacklogLimit = tuple[Limit, str, bool]


def find_queue(state: State, destination: str) -> Queue:
    """A destination is QUEUE, QUEUE@SERVER or @SERVER. A reservation's id stands for its queue."""
    name, _, server = destination.partition("@")
    if not ids.is_here(state, server):
        raise PbsError(errors.UNKQUE, f"this server is {state.name}, and jobs cannot go to another")
    if not (name := name or state.server.text("default_queue")):
        raise PbsError(errors.QUENODFLT, "name a queue with -q")
    if name in state.reservations:
        name = state.reservations[name].queue
    if name not in state.queues:
        raise PbsError(errors.UNKQUE, f"there is no queue {name[:80]!r}; `qstat -Q` lists them")
    return state.queues[name]


def check_entry(state: State, queue: Queue, job: Job, routed: bool = False) -> Ask:
    """Returns what the job would ask for in this queue. Raises PbsError if the queue does not take it."""
    settings = queue.settings
    if barring := access.barred_by(state, settings, "acl_", job.owner, job.host):
        code = errors.BADHOST if barring == "acl_hosts" else errors.PERM
        raise PbsError(code, f"{job.owner} is shut out by {barring} of queue {queue.name}")
    if settings.flag("from_route_only") and not routed:
        raise PbsError(errors.QACESS, f"{queue.name} takes jobs only from a routing queue")
    ask = asking.build(state, queue, job.given)
    check_size(state, queue, ask)
    if job.array:
        for owner, most in ((queue.name, settings), ("the server", state.server)):
            if (size := most.number("max_array_size")) is not None and job.array.size > size:
                raise PbsError(errors.MAXARRAYSIZE, f"max_array_size of {owner} is {size}")
    if not settings.flag("enabled"):
        raise PbsError(errors.QUNOENB, f"an operator can run `qenable {queue.name}`")
    if (most_jobs := settings.number("max_queuable")) is not None and len(queue.jobs) >= most_jobs:
        raise PbsError(errors.MAXQUED, f"max_queuable of {queue.name} is {most_jobs}")
    check_backlog(state, queue, job, ask)
    return ask


def check_size(state: State, queue: Queue, ask: Ask) -> None:
    if ("fits", queue, ask) in state.memo:
        return
    most = state.server.group("resources_max") | queue.settings.group("resources_max")
    for bounds, sign, word in ((most, 1, "at most"), (queue.settings.group("resources_min"), -1, "at least")):
        for name, bound in bounds.items():
            for asked in _asked(ask, name):
                resource = state.catalog[name]
                if resource.numeric:
                    fits = sign * resource.amount(asked) <= sign * resource.amount(bound)
                else:
                    fits = set(values.parse_words(asked)) <= set(values.parse_words(bound))
                if not fits:
                    raise PbsError(errors.EXCQRESC, f"{name} is {asked}, and queue {queue.name} allows {word} {bound}")
    state.remember(("fits", queue, ask), True)


def _asked(ask: Ask, name: str) -> list[str]:
    names = ("min_walltime", "max_walltime", name) if name == "walltime" else (name,)
    in_chunks = [text for chunk in ask.chunks for match, text in chunk.matches if match == name]
    return [ask[one] for one in names if one in ask] or in_chunks


def check_backlog(state: State, queue: Queue, job: Job, ask: Ask) -> None:
    """If the job is live, what it now counts for is set against what it would count for."""
    for scope, settings in ((queue.name, queue.settings), ("", state.server)):
        limits: list[BacklogLimit] | None = state.memo.get(("backlog", scope))
        if limits is None:
            limits = state.remember(("backlog", scope), _backlog_limits(state, settings))
        if not limits:
            continue
        live = state.jobs.get(job.id)
        counted = ledger.weight(live) if live and scope in ("", live.queue) else {}
        added = ledger.weight(replace(job, ask=ask))
        for limit, resource, only_queued in limits:
            for entity in job.entities:
                already = counted.get(resource, 0) if live and entity in live.entities else 0
                if (more := added.get(resource, 0) - already) > 0 and (bound := limit.on(entity)):
                    total = ledger.backlog(state).get((scope, entity, only_queued), {}).get(resource, 0)
                    if total + more > bound[0]:
                        raise _over_limit(scope, entity, bound[1], resource, only_queued)


def _backlog_limits(state: State, settings: Settings) -> list[BacklogLimit]:
    limits = []
    for name, only_queued in _BACKLOG_LIMITS:
        if text := settings.text(name):
            limits.append((Limit.read(text), "", only_queued))
        for resource, text in settings.group(f"{name}_res").items():
            limits.append((Limit.read(text, state.catalog[resource].amount), resource, only_queued))
    return limits


def _over_limit(scope: str, entity: Entity, own: bool, resource: str, only_queued: bool) -> PbsError:
    """In PBS's words."""
    kind, name = _KINDS.get(entity[0], ""), entity[1]
    place = f"queue {scope}" if scope else "complex"
    jobs = "jobs in 'Q' state" if only_queued else "jobs"
    if resource:
        whose = "" if not kind else f"{kind} {name}'s " if own else f"per-{kind} "
        message = f"would exceed {whose}limit on resource {resource} in {place}" + (f" for {jobs}" * only_queued)
        return PbsError(errors.ENTLIMRESC, message=message)
    if own:
        whose = f" for {kind} {name}" if kind else ""
        return PbsError(errors.ENTLIMCT, message=f"Maximum number of {jobs}{whose} already in {place}")
    place = "queue generic" if scope and kind == "user" else place
    return PbsError(errors.ENTLIMCT, message=f"would exceed {place}'s per-{kind} limit" + (f" of {jobs}" * only_queued))
