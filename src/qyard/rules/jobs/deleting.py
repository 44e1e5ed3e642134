"""qdel and qrerun."""

from collections.abc import Iterable, Iterator

from qyard.model import errors, indices, messages
from qyard.model.effects import JOB, JobOver
from qyard.model.errors import PbsError
from qyard.model.job import EXPIRED, FINISHED, ON_NODES, RUNNING, SUSPENDED, Job
from qyard.model.request import OPERATOR, Request
from qyard.model.state import State
from qyard.rules import access, accounting, mail
from qyard.rules.jobs import ending, ids
from qyard.rules.jobs.launching import kill_delay

_KILLED = 256 + 9
# Of a longer range, the subjobs that have never started go together, with one accounting record.
_LONGEST_ITEMISED = 1000
# So many of an array's live subjobs go in one step with it. Any more go one by one before that.
_MOST_WITH_ARRAY = 128


def one_by_one(state: State, request: Request, job_id: str, awaited: Iterable[str]) -> Iterator[Job]:
    """Delete what can go together, and give the jobs that are left for `delete`. Those `awaited` are among them."""
    if len(live := state.subjobs.get(job_id, ())) > _MOST_WITH_ARRAY:
        return filter(None, map(state.jobs.get, [*list(live)[_MOST_WITH_ARRAY:], job_id]))
    parent, asked = ids.whole_and_indices(state, job_id) if ids.is_range(job_id) else (None, [])
    if not (parent and parent.array) or indices.count(asked) <= _LONGEST_ITEMISED or "history" in request.options:
        return ids.find_all(state, job_id)
    access.require_owner(request.caller, parent.owner)
    prefix = f"{parent.number}["
    named = [*state.subjobs.get(parent.id, ()), *(one for one in awaited if one.startswith(prefix))]
    singles = indices.common([(n, n, 1) for n in sorted({ids.position(one)[1] for one in named})], asked)
    if together := indices.without(indices.common(parent.array.waiting, asked), singles):
        _drop_together(state, request, parent, together, f"{prefix}{indices.text_of(asked)}].{state.name}")
    return (ids.subjob(state, parent, index) for index in indices.each(singles))


def _drop_together(state: State, request: Request, parent: Job, unstarted: indices.Indices, name: str) -> None:
    assert parent.array
    caller = request.caller
    if caller.user != parent.owner and "nomail" not in request.options:
        text = f"{name} deleted at request of {caller}"
        mail.about_job(state, ids.new_subjob(parent, unstarted[0][0]), mail.ABORT, "Aborted by PBS Server", text)
    _record(state, name, str(caller))
    parent.array.waiting = indices.without(parent.array.waiting, unstarted)
    ending.count_dropped(state, parent, indices.count(unstarted))


def _record(state: State, name: str, requestor: str) -> str:
    """Returns the comment."""
    accounting.record(state, "D", name, f"requestor={accounting.word(requestor)}")
    state.log(JOB, "Job", name, comment := f"Job to be deleted at request of {requestor}")
    return comment


def delete(state: State, request: Request, job: Job) -> None:
    caller, options = request.caller, request.options
    access.require_owner(caller, job.owner)
    if job.state == FINISHED and "history" in options:
        if job.index is not None:
            raise PbsError(errors.NOHISTARRAYSUBJOB, f"a subjob's history goes with its array: name '{job.array_id}'")
        state.archive.forget(job.number)
        state.log(JOB, "Job", job.id, f"Deleting job history upon request from {caller}")
        return
    ids.require_live(job)
    if caller.user != job.owner and "nomail" not in options and not job.deleted:
        mail.about_job(state, job, mail.ABORT, "Aborted by PBS Server", f"Job deleted at request of {caller}")
    if "history" in options and job.index is None:
        job.traceless = True
    delete_for(state, job, str(caller), "force" in options)


def delete_for(state: State, job: Job, requestor: str, force: bool = False) -> None:
    """With `force` a run is given up at once, without waiting for its MoM."""
    if first_time := not job.deleted:
        job.deleted, job.comment = True, _record(state, job.id, requestor)
    if job.array:
        ending.drop_waiting(state, job)
        for subjob in state.jobs_of(state.subjobs.get(job.id, ())):
            if force or not (first_time and subjob.deleted):
                delete_for(state, subjob, requestor, force)
    elif job.state in ON_NODES:
        _end_run(state, job, ending.DELETE, force)
    elif job.index is not None:
        if job.id not in state.jobs:
            # It was made up for this request, so nothing else tells those who wait for it.
            job.state = EXPIRED
            state.effects.append(JobOver(job, job.comment))
        ending.drop_waiting(state, state.jobs[job.array_id], job.index)
    else:
        ending.finish(state, job, job.comment)


def _end_run(state: State, job: Job, how: str, force: bool) -> None:
    ending.kill(state, job, how, 0 if force else kill_delay(state, job))
    if force:
        ending.give_up(state, job, _KILLED if how == ending.DELETE else messages.RERUN, "")


def to_rerun(state: State, request: Request, job_id: str) -> Iterator[Job]:
    """The jobs for `rerun`. A busy array gives its running subjobs, each as it is when its turn comes."""
    found = False
    if len(live := state.subjobs.get(job_id, ())) > _MOST_WITH_ARRAY:
        for subjob in map(state.jobs.get, list(live)):
            if subjob and _has_run_to_end(subjob, "force" in request.options):
                found = True
                yield subjob
    if not found:
        yield from ids.find_all(state, job_id)


def _has_run_to_end(job: Job, force: bool) -> bool:
    return job.state in (ON_NODES if force else (RUNNING, SUSPENDED))


def rerun(state: State, request: Request, job: Job) -> None:
    """For an array, its running subjobs are run again."""
    access.require_rank(request.caller, OPERATOR)
    ids.require_live(job)
    force = "force" in request.options
    candidates = state.jobs_of(state.subjobs.get(job.id, ())) if job.array else [job]
    running = [one for one in candidates if _has_run_to_end(one, force)]
    if not running:
        raise PbsError(errors.BADSTATE, "only a running job can be rerun")
    if job.interactive:
        raise PbsError(errors.NORERUN, "it is interactive")
    if not (job.rerunnable or force):
        raise PbsError(errors.NORERUN, "it was submitted with -r n, which -W force overrules")
    for one in running:
        requeue_for(state, one, str(request.caller), force)


def requeue_for(state: State, job: Job, requestor: str, force: bool = False) -> None:
    state.log(JOB, "Job", job.id, f"Job Rerun at request of {requestor}")
    _end_run(state, job, ending.RERUN, force)
