"""Jobs that wait for others. A before* dependency is kept as the after* dependency of the job that it names."""

from dataclasses import dataclass, field

from qyard.model import errors, values
from qyard.model.attributes.table import bad_value
from qyard.model.errors import PbsError
from qyard.model.job import OVER, Job
from qyard.model.records import Dependency
from qyard.model.request import MANAGER, Caller
from qyard.model.state import State
from qyard.rules import access
from qyard.rules.jobs import ids, runone
from qyard.rules.jobs.transitions import refresh

AFTER = ("after", "afterok", "afternotok", "afterany")
BEFORE = {kind.replace("after", "before"): kind for kind in AFTER}
_TORQUE = {f"{kind}array": kind for kind in (*AFTER[1:], *list(BEFORE)[1:])} | {
    "afterstartarray": "after",
    "beforestartarray": "before",
}


@dataclass(slots=True)
class Wanted:
    """A `depend` text whose jobs have been found."""

    after: list[tuple[str, Job]] = field(default_factory=list)
    before: list[tuple[str, Job]] = field(default_factory=list)
    runone: list[Job] = field(default_factory=list)
    on: int | None = None


def read(state: State, caller: Caller, job: Job, text: str) -> Wanted:
    """Check everything, and change nothing. The job may be one that is not live yet."""
    wanted = Wanted()
    for kind, names in _parse(text):
        if kind == "on":
            wanted.on = _count(names)
            continue
        others = [_find(state, caller, job, name) for name in dict.fromkeys(names)]
        if kind == "runone":
            wanted.runone += others
        elif kind in AFTER:
            wanted.after += [(kind, other) for other in others]
        else:
            for other in others:
                _require_can_wait(caller, other)
            wanted.before += [(BEFORE[kind], other) for other in others]
    runone.check_join(state, caller, job, wanted.runone)
    _refuse_cycle(state, job, wanted)
    return wanted


def _parse(text: str) -> list[tuple[str, list[str]]]:
    parts = []
    for part in values.parse_words(text):
        kind, *names = (word.strip() for word in part.split(":"))
        kind = _TORQUE.get(kind.lower(), kind.lower())
        if kind not in (*AFTER, *BEFORE, "on", "runone"):
            raise bad_value("depend", f"{kind!r} is not one of {', '.join([*AFTER, *BEFORE])}, on or runone")
        if not names or not all(names):
            raise bad_value("depend", f"{kind} must be followed by :JOB, and no job may be left empty")
        parts.append((kind, names))
    return parts


def _count(names: list[str]) -> int:
    try:
        return values.parse_integer(":".join(names), 1)
    except ValueError as error:
        raise PbsError(errors.BADATVAL, f"on: {error}", message=f"{errors.TEXTS[errors.BADATVAL]} depend") from None


def _find(state: State, caller: Caller, job: Job, name: str) -> Job:
    if not ids.is_id(name):
        raise bad_value("depend", f"{name!r} is not a job id")
    if "[" in name and "[]" not in name:
        raise bad_value("depend", f"{name} is a subjob: name its array")
    try:
        other = ids.find(state, name)
    except PbsError as error:
        hint = error.hint or f"the dependency names job {name}, which is neither live nor in the history"
        raise PbsError(errors.UNKJOBID, hint) from None
    access.require_sight(state, caller, other.owner)
    if other.id == job.id:
        raise PbsError(errors.BADDEPEND, "a job cannot depend on itself")
    return other


def _require_can_wait(caller: Caller, other: Job) -> None:
    access.require_owner(caller, other.owner, MANAGER)
    if other.state in OVER or runone.has_begun(other):
        raise PbsError(errors.BADDEPEND, f"{other.id} has already started, so nothing can come before it")


def _refuse_cycle(state: State, job: Job, wanted: Wanted) -> None:
    """Walks down from the job, which in the usual case of a new job is no walk at all."""
    replaced = {kind for kind, _ in wanted.after}
    above = {other.id for _, other in wanted.after}
    above |= {other for other, kind in state.waits_for.get(job.id, ()) if kind not in replaced}
    below = {other.id for _, other in wanted.before} | {other for other, _ in state.awaited_by.get(job.id, ())}
    pending = list(below) if above else []
    while pending:
        if (one := pending.pop()) in above:
            raise PbsError(errors.BADDEPEND, f"{one} would come both before and after this job, so neither could run")
        fresh = {other for other, _ in state.awaited_by.get(one, ())} - below
        below |= fresh
        pending += fresh


def apply(state: State, job: Job, wanted: Wanted) -> Job | None:
    """Each kind named replaces the job's list of that kind. Returns a finished job that rules this one out, if any."""
    replaced = {kind for kind, _ in wanted.after}
    for other_id, kind in list(state.waits_for.get(job.id, ())):
        if kind in replaced:
            _unlink(state, job.id, kind, other_id)
    if wanted.on is not None:
        job.depend_on = wanted.on
    culprit = runone.already_decided(wanted.runone)
    for kind, other in wanted.after:
        if (met := _verdict(kind, other)) is None:
            _link(state, job.id, kind, other.id)
        elif not met:
            culprit = culprit or other
    for kind, other in wanted.before:
        if (job.id, kind) not in state.waits_for.get(other.id, ()):
            other.depend_on = max(0, other.depend_on - 1)
            _link(state, other.id, kind, job.id)
            refresh(state, other)
    if not culprit:
        runone.join(state, job, wanted.runone)
    return culprit


def _verdict(kind: str, other: Job) -> bool | None:
    """Whether the condition is met or never can be. None means not yet."""
    if kind == "after" and (runone.has_begun(other) or other.exit_status is not None):
        return True
    if other.state not in OVER:
        return None
    succeeded = other.exit_status == 0 and not other.deleted
    return kind == "afterany" or kind == ("afterok" if succeeded else "afternotok")


def settle(state: State, job: Job) -> list[Job]:
    """The job has started or is over: free those that waited for that. Returns those that now can never run."""
    ruled_out = []
    for waiter_id, kind in list(state.awaited_by.get(job.id, ())):
        if (met := _verdict(kind, job)) is None:
            continue
        _unlink(state, waiter_id, kind, job.id)
        if not met:
            ruled_out.append(state.jobs[waiter_id])
        elif waiter_id not in state.waits_for:
            refresh(state, state.jobs[waiter_id])
    return ruled_out


def drop(state: State, job: Job) -> None:
    """The job no longer waits for any other."""
    job.depend_on = 0
    for other_id, kind in list(state.waits_for.get(job.id, ())):
        _unlink(state, job.id, kind, other_id)


def enrol(state: State, dependency: Dependency) -> None:
    state.waits_for.setdefault(dependency.job, {})[dependency.on, dependency.kind] = None
    state.awaited_by.setdefault(dependency.on, {})[dependency.job, dependency.kind] = None


def _link(state: State, waiter: str, kind: str, other: str) -> None:
    dependency = Dependency(waiter, kind, other)
    enrol(state, dependency)
    state.save("dependency", f"{waiter} {kind} {other}", dependency)


def _unlink(state: State, waiter: str, kind: str, other: str) -> None:
    for index, one, two in ((state.waits_for, waiter, other), (state.awaited_by, other, waiter)):
        del index[one][two, kind]
        if not index[one]:
            del index[one]
    state.save("dependency", f"{waiter} {kind} {other}", None)


def text_of(state: State, job: Job) -> str:
    """The `depend` attribute."""
    lists: dict[str, list[str]] = {}
    for other, kind in state.waits_for.get(job.id, ()):
        lists.setdefault(kind, []).append(other)
    for other, kind in state.awaited_by.get(job.id, ()):
        lists.setdefault(kind.replace("after", "before"), []).append(other)
    if job.runone is not None and job.state not in OVER:
        lists["runone"] = [member for member in state.runone_groups[job.runone] if member != job.id]
    parts = [f"on:{job.depend_on}"] if job.depend_on else []
    parts += [":".join([kind, *(f"{other}@{state.name}" for other in others)]) for kind, others in lists.items()]
    return ",".join(parts)
