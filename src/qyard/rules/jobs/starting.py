"""Starts a job on the vnodes chosen for it, once they are checked again."""

import math

from qyard.model import errors, indices, values
from qyard.model.effects import JOB, Send
from qyard.model.errors import PbsError
from qyard.model.job import RUNNING, Job, Run
from qyard.model.placement import Placement, by_vnode, exec_vnode
from qyard.model.state import State
from qyard.model.values import Amount
from qyard.rules import accounting, mail
from qyard.rules.jobs import crews, dependencies, ids, launching, ledger, runone
from qyard.rules.jobs.transitions import refresh, set_state


def start(
    state: State, job: Job, placement: Placement, by: str, walltime: int | None = None, revision: Job | None = None
) -> Job:
    """Run a job, a subjob, or an array's next subjob, and return it. Raises PbsError if there is no room.

    `revision` is that job as runjob hooks would have it.
    """
    parent = job if job.array else state.jobs[job.array_id] if job.index is not None else None
    whole = parent or job
    exclusive = exclusive_vnodes(state, whole, placement)
    require_room(state, whole, by_vnode(placement), (revision or whole).ask.at_server, exclusive)

    if parent:
        job = _take_subjob(state, parent, job.index)
    if revision:
        ledger.tally(state, job, -1)
        for name in ("attrs", "given", "ask", "output", "error", "environment"):
            setattr(job, name, getattr(revision, name))
        ledger.tally(state, job, 1)
    if walltime is not None and not (revision and "walltime" in revision.given):
        ledger.tally(state, job, -1)
        job.ask = state.asks.of(job.ask | {"walltime": values.duration_text(walltime)})
        ledger.tally(state, job, 1)
    job.run = Run(
        started=int(state.now),
        placement=placement,
        mom=state.vnodes[placement[0][0].vnode].mom.name,
        exec_vnode=exec_vnode(placement, state.catalog),
        slots=_take_slots(state, placement),
        exclusive=exclusive,
        crew=crews.form(state, placement) if len(placement) > 1 else None,
    )
    job.run_count += 1
    job.run_number += 1
    job.comment = ""
    job.etime = job.etime or job.run.started
    set_state(state, job, RUNNING)
    ledger.occupy(state, job, 1)
    if job.run.crew:
        state.effects += [Send(mom, order) for mom, order in launching.join_orders(state, job).items()]
    else:
        state.effects.append(Send(job.run.mom, launching.launch_order(state, job)))
    state.log(JOB, "Job", job.id, f"Job Run at request of {by} on exec_vnode {job.run.exec_vnode}")
    accounting.started(state, job)
    mail.about_job(state, job, mail.BEGIN, "Begun execution")
    if not parent:
        _announce(state, job)
    return job


def _announce(state: State, job: Job) -> None:
    dependencies.drop(state, job)
    runone.update(state, job)
    dependencies.settle(state, job)


def _take_subjob(state: State, parent: Job, index: int | None) -> Job:
    array = parent.array
    assert array
    index = array.waiting[0][0] if index is None else index
    indices.remove(array.waiting, index)
    if not array.started:
        array.started = int(state.now)
        accounting.started(state, parent)
        mail.about_job(state, parent, mail.BEGIN, "Begun execution")
        _announce(state, parent)
        refresh(state, parent)
    subjob = ids.new_subjob(parent, index)
    if requeued := state.jobs.get(subjob.id):
        subjob.run_count, subjob.run_number = requeued.run_count, requeued.run_number
        ledger.retire(state, requeued)
    ledger.admit(state, subjob)
    return subjob


def exclusive_vnodes(state: State, job: Job, placement: Placement) -> tuple[str, ...]:
    asked, names = job.ask.place.sharing, dict[str, None]()
    for name in by_vnode(placement):
        if (vnode := state.vnodes.get(name)) is None:
            raise PbsError(errors.UNKNODE, f"there is no vnode {name}")
        if (sharing := vnode.sharing_for(asked)) != "shared":
            names |= state.hosts[vnode.host] if sharing == "exclhost" else {name: None}
    return tuple(names)


def require_room(
    state: State,
    job: Job,
    taken: dict[str, dict[str, Amount]],
    at_server: dict[str, Amount],
    exclusive: tuple[str, ...],
) -> None:
    for name, amounts in taken.items():
        vnode = state.vnodes[name]
        if not vnode.usable or vnode.exclusive:
            raise PbsError(errors.RESCUNAV, f"{name} is out of service or held exclusively")
        for resource, amount in amounts.items():
            # Whether a resource that a vnode leaves unset is none or endless is the scheduler's policy.
            if amount and vnode.assigned.get(resource, 0) + amount > vnode.capacity.get(resource, math.inf) + 1e-9:
                raise PbsError(errors.RESCUNAV, f"{name} has too little {resource} free")
    for name in exclusive:
        vnode = state.vnodes[name]
        if vnode.exclusive or any(not (other.run and other.run.suspended) for other in state.jobs_of(vnode.jobs)):
            raise PbsError(errors.RESCUNAV, f"the job needs {name} to itself, and other jobs are there")
    queue = state.queues[job.queue]
    for owner, settings, assigned in (
        ("the server", state.server, state.assigned),
        (queue.name, queue.settings, queue.assigned),
    ):
        for resource, text in settings.group("resources_available").items():
            amount = at_server.get(resource, 0)
            if amount and assigned.get(resource, 0) + amount > state.catalog[resource].amount(text) + 1e-9:
                raise PbsError(errors.RESCUNAV, f"{owner} has too little {resource} free")


def _take_slots(state: State, placement: Placement) -> list[tuple[str, int]]:
    slots = []
    for chunk in placement:
        host = state.vnodes[chunk[0].vnode].host
        used = state.host_slots.setdefault(host, set())
        slot = len(used)
        while slot in used:
            slot -= 1
        used.add(slot)
        slots.append((host, slot))
    return slots
