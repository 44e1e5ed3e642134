"""A job's attributes, as one caller sees them."""

import time
from functools import lru_cache, partial
from operator import attrgetter

from qyard.model import indices, messages, values
from qyard.model.ask import SCHEDSELECT
from qyard.model.attributes.jobs import JOB
from qyard.model.attributes.table import Attribute
from qyard.model.job import BEGUN, EXITING, HELD, OVER, PENDING, QUEUED, RUNNING, SUSPENDED, WAITING, Array, Job
from qyard.model.placement import Share, exec_vnode
from qyard.model.request import OPERATOR, Caller
from qyard.model.state import State
from qyard.rules import accounting
from qyard.rules.jobs import dependencies, drafting
from qyard.rules.jobs.transitions import hold_types, waits_for_others
from qyard.rules.views.fields import Advisor, Getter, Resources, View, resources_for

EXCEEDED = {
    messages.OVER_WALLTIME: "walltime",
    messages.OVER_CPUT: "cput",
    messages.OVER_MEM: "mem",
    messages.OVER_VMEM: "vmem",
}


def job_view(state: State, caller: Caller, advisor: Advisor) -> View[Job]:
    view: View[Job] | None = state.memo.get(key := ("job view", caller, advisor))
    return view or state.remember(key, _job_view(state, caller, advisor))


def _job_view(state: State, caller: Caller, advisor: Advisor) -> View[Job]:
    resources = resources_for(state, caller)
    getters = _FIELDS | _getters(state, advisor, resources)

    def getter(attribute: Attribute) -> Getter[Job]:
        name, default = attribute.name, attribute.default
        get = getters.get(name) or (lambda job: job.attrs.get(name, default))
        if attribute.private and caller.rank < OPERATOR:
            return lambda job: get(job) if job.owner == caller.as_owner else None
        return get

    view = View(JOB, caller, attrgetter("id"), getter)
    view.members["Resource_List"] = lambda name: (lambda job: job.ask.get(name)) if resources.shows(name) else _unset
    view.members["resources_used"] = lambda name: lambda job: used(state, job).get(name) if job.run else None
    return view


def _unset(job: Job) -> None:
    return None


def _getters(state: State, advisor: Advisor, resources: Resources) -> dict[str, Getter[Job]]:
    eligible = state.server.flag("eligible_time_enable")

    def estimated(job: Job) -> str | None:
        if job.state in (QUEUED, BEGUN) and (promise := advisor.estimate(job)):
            return f"sexec_vnode={exec_vnode(promise[1], state.catalog)}\ntstart_time={promise[0]}"
        return None

    def depend(job: Job) -> str | None:
        tied = job.runone is not None or job.depend_on or job.id in state.waits_for or job.id in state.awaited_by
        return dependencies.text_of(state, job) if tied else None

    return {
        "resources_used": lambda job: resources.texts(used(state, job)) if job.run else None,
        "server": lambda job: state.name,
        "depend": depend,
        "Hold_Types": lambda job: hold_types(state, job) if job.state == HELD else job.holds or "n",
        "Resource_List": lambda job: resources.asked(job.ask),
        "substate": lambda job: "10" if job.state == QUEUED else _substate(state, job),
        "Variable_List": partial(drafting.environment_of, state),
        "queue_type": lambda job: "R" if (queue := state.queues.get(job.queue)) and queue.routes else "E",
        "comment": lambda job: comment(job, advisor),
        "eligible_time": (lambda job: values.duration_text(job.eligible_time(state.now))) if eligible else _unset,
        "accrue_type": _accrue_type if eligible else _unset,
        "estimated": estimated,
        "resources_released": lambda job: _released(state, job) if job.state == SUSPENDED else None,
    }


def _number(value: int | None) -> str | None:
    return None if value is None else str(value)


def _array_counts(array: Array) -> str:
    return f"Queued:{array.queued} Running:{array.running} Exiting:{array.exiting} Expired:{array.ended}"


def _started(job: Job) -> str | None:
    return str(job.run.started) if job.run else str(job.array.started) if job.array and job.array.started else None


_FIELDS: dict[str, Getter[Job]] = {
    "Job_Name": attrgetter("name"),
    "Job_Owner": lambda job: f"{job.owner}@{job.host}",
    "job_state": attrgetter("state"),
    "queue": attrgetter("queue"),
    "ctime": lambda job: str(job.ctime),
    "Error_Path": attrgetter("error"),
    "exec_host": lambda job: accounting.exec_host(job.run) if job.run else None,
    "exec_vnode": lambda job: job.run.exec_vnode if job.run else None,
    "Execution_Time": lambda job: str(job.not_before) if job.not_before else None,
    "mtime": lambda job: str(job.mtime),
    "Output_Path": attrgetter("output"),
    "qtime": lambda job: str(job.qtime),
    "schedselect": lambda job: job.ask[SCHEDSELECT],
    "stime": _started,
    "obittime": lambda job: str(job.ended) if job.run and job.ended else None,
    "session_id": lambda job: _number(job.run.session) if job.run else None,
    "jobdir": lambda job: job.run.jobdir if job.run else None,
    "euser": attrgetter("user"),
    "egroup": attrgetter("group"),
    "queue_rank": lambda job: str(job.rank),
    "etime": lambda job: str(job.etime) if job.etime else None,
    "run_count": lambda job: str(job.run_count) if job.run_count else None,
    "Stageout_status": lambda job: None if job.stageout_ok is None else str(int(job.stageout_ok)),
    "Exit_status": lambda job: None if job.exit_status is None else str(job.exit_status),
    "array": lambda job: "True" if job.array else None,
    "array_id": lambda job: None if job.index is None else job.array_id,
    "array_index": lambda job: None if job.index is None else str(job.index),
    "array_state_count": lambda job: _array_counts(job.array) if job.array else None,
    "array_indices_submitted": lambda job: job.attrs["array_indices_submitted"] if job.array else None,
    "array_indices_remaining": lambda job: (indices.text_of(job.array.waiting) or "-") if job.array else None,
    "max_run_subjobs": lambda job: job.attrs.get("max_run_subjobs") if job.array else None,
    "history_timestamp": lambda job: str(job.ended) if job.ended else None,
    "Submit_Host": attrgetter("host"),
}


def used(state: State, job: Job) -> dict[str, str]:
    """A running job's walltime is the present one. It waits for no report, since the job itself may ask first."""
    run = job.run
    assert run
    if job.state != RUNNING:
        return run.used
    return run.used | {"walltime": values.duration_text(max(0, state.now - run.started - run.paused))}


def _substate(state: State, job: Job) -> str:
    run = job.run
    if job.state in OVER:
        return "91" if job.deleted else "93" if job.exit_status else "92"
    if job.state == HELD:
        return "22" if not job.holds and waits_for_others(state, job) else "20"
    if run is None:
        return "30" if job.state == WAITING else "70"
    if job.state == SUSPENDED:
        return "45" if run.preempted_by else "43"
    if job.state == EXITING:
        return "51" if run.ending else "53"
    return "41" if run.session is None else "42"


def _accrue_type(job: Job) -> str:
    return "2" if job.accruing_since else "1" if job.state in PENDING else "3" if job.state == RUNNING else "4"


def _released(state: State, job: Job) -> str:
    assert job.run
    kept = job.run.kept
    placement = [
        [Share(share.vnode, {name: n for name, n in share.amounts.items() if name not in kept}) for share in chunk]
        for chunk in job.run.placement
    ]
    return exec_vnode(placement, state.catalog)


@lru_cache(maxsize=256)
def _minute(minute: int) -> str:
    return time.strftime("%a %b %d at %H:%M", time.localtime(60 * minute))


def comment(job: Job, advisor: Advisor) -> str:
    if job.run:
        story = f"Job run at {_minute(job.run.started // 60)} on {job.run.exec_vnode}"
    elif job.array and job.array.started:
        story = f"Job Array Began at {_minute(job.array.started // 60)}"
    else:
        return job.comment or (advisor.comment(job) if job.state == QUEUED and job.index is None else "")
    if job.state not in OVER:
        return job.comment or story
    if job.deleted:
        return f"{story} and terminated by {job.comment.rpartition(' at request of ')[2]}"
    status = job.exit_status or 0
    outcome = f"exceeded resource {EXCEEDED[status]}" if status in EXCEEDED else "failed" if status else "finished"
    return f"{story} and {outcome}{job.comment and ': '}{job.comment}"
