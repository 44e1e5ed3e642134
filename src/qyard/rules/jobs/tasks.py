"""Who may start a task in a job, and which MoM that takes."""

from qyard.model import errors
from qyard.model.errors import PbsError
from qyard.model.job import ON_NODES, Job
from qyard.model.request import Caller
from qyard.model.state import State
from qyard.rules.jobs import crews, ids


def find_job(state: State, caller: Caller, target: str, run: str) -> Job:
    """Without a target, the caller's only job on the caller's host. `run` is the one that the caller saw before."""
    job = ids.find(state, target) if target else _only_job(state, caller)
    if caller.user != job.user:
        raise PbsError(errors.PERM, f"only the user that {job.id} runs as can start or add processes in it")
    ids.require_live(job)
    if job.state not in ON_NODES or run not in ("", str(job.run_number)):
        raise PbsError(errors.BADSTATE, f"{job.id} is not running")
    if not crews.holds(job, caller.host):
        raise PbsError(errors.PERM, f"{caller.host} is not one of the hosts of {job.id}")
    return job


def _only_job(state: State, caller: Caller) -> Job:
    mom = state.moms.get(caller.host)
    jobs = [job for job in state.jobs_of(mom.jobs if mom else ()) if job.user == caller.user]
    if len(jobs) != 1:
        raise PbsError(errors.UNKJOBID, f"{caller.user} has {len(jobs)} jobs on {caller.host}: name one with -j")
    return jobs[0]


def mom_for(state: State, job: Job, host: str) -> str | None:
    """The MoM of one of the job's hosts, named as in the node file, with or without its domain."""
    if crews.holds(job, host):
        return host
    moms = crews.once(state, job, _moms_by_host)
    mom = moms.get(host) or moms.get(_short(host), "")
    return mom if crews.holds(job, mom) else None


def _short(host: str) -> str:
    return host.partition(".")[0].lower()


def _moms_by_host(state: State, job: Job) -> dict[str, str]:
    assert job.run
    chunks = zip(job.run.slots, job.run.placement, strict=True)
    moms = {host: crews.mom_of(state, chunk) for (host, _), chunk in chunks}
    return {_short(host): mom for host, mom in moms.items()} | moms
