"""The counters and indexes that follow from the live jobs. A sign of 1 enters a job, and -1 takes it out."""

from qyard.model.job import EXITING, ON_NODES, PENDING, Job
from qyard.model.limits import Entity
from qyard.model.placement import add_amounts, by_vnode
from qyard.model.state import State
from qyard.model.values import Amount
from qyard.rules.jobs import footprint

# How long an interactive job waits for its qsub to come, or to come back.
TERMINAL_SECONDS = 60


def admit(state: State, job: Job) -> None:
    """Make a job live. A submission and a restart both end here."""
    state.jobs[job.id] = state.news.jobs[job.id] = job
    if job.index is not None:
        state.subjobs.setdefault(job.array_id, {})[job.id] = None
    else:
        footprint.enter(state, job)
    tally(state, job, 1)
    if job.state in ON_NODES:
        occupy(state, job, 1)
    if job.interactive:
        expect_terminal(state, job)


def expect_terminal(state: State, job: Job) -> None:
    state.terminals[job.id] = deadline = state.now + TERMINAL_SECONDS
    state.wake_at(deadline, "terminal", job.id)


def retire(state: State, job: Job) -> None:
    """The job must have left its nodes."""
    tally(state, job, -1)
    del state.jobs[job.id]
    state.terminals.pop(job.id, None)
    if job.index is None:
        footprint.leave(state, job)
    else:
        siblings = state.subjobs[job.array_id]
        del siblings[job.id]
        if not siblings:
            del state.subjobs[job.array_id]


def tally(state: State, job: Job, sign: int) -> None:
    """Take a job out before its state, queue, request or owners change, and enter it again afterwards."""
    if job.index is None:
        queue = state.queues[job.queue]
        state.counts[job.state] += sign
        queue.counts[job.state] += sign
        _list(queue.jobs, job.id, sign)
        if queue.reservation and len(queue.jobs) <= 1:
            state.wake_at(state.now, "reservation", queue.reservation)
    if state.backlog is not None:
        _add_backlog(state.backlog, job, sign)


def count_subjob(state: State, subjob: Job, sign: int) -> Job:
    """Keep the array's stored counts as a subjob changes state. Returns the array."""
    parent = state.jobs[subjob.array_id]
    assert parent.array
    if subjob.state == EXITING:
        parent.array.exiting += sign
    elif subjob.state in ON_NODES:
        parent.array.running += sign
    state.touch(parent)
    return parent


def occupy(state: State, job: Job, sign: int) -> None:
    run = job.run
    assert run
    kept = run.kept if run.suspended else None
    for name, amounts in by_vnode(run.placement).items():
        vnode = state.vnodes[name]
        add_amounts(vnode.assigned, _only(amounts, kept), sign)
        if sign > 0:
            vnode.jobs[job.id] = int(amounts.get("ncpus", 0))
        else:
            del vnode.jobs[job.id]
    if not run.suspended:
        for name in run.exclusive:
            _list(state.vnodes[name].exclusive, job.id, sign)
    for host, slot in run.slots:
        slots = state.host_slots.setdefault(host, set())
        (slots.add if sign > 0 else slots.discard)(slot)
    at_server = _only(job.ask.at_server, kept)
    add_amounts(state.assigned, at_server, sign)
    add_amounts(state.queues[job.queue].assigned, at_server, sign)
    _list(state.moms[run.mom].jobs, job.id, sign)
    for mom in run.crew.sisters if run.crew else ():
        _list(state.moms[mom].jobs, job.id, sign)


def _only(amounts: dict[str, Amount], names: tuple[str, ...] | None) -> dict[str, Amount]:
    return amounts if names is None else {name: amount for name, amount in amounts.items() if name in names}


def _list(ids: dict[str, None], job_id: str, sign: int) -> None:
    if sign > 0:
        ids[job_id] = None
    else:
        del ids[job_id]


Backlog = dict[tuple[str, Entity, bool], dict[str, Amount]]


def backlog(state: State) -> Backlog:
    """It is kept only from its first use, so that a site without max_queued limits does not pay for it."""
    if state.backlog is None:
        state.backlog = {}
        for job in state.jobs.values():
            _add_backlog(state.backlog, job, 1)
    return state.backlog


def weight(job: Job) -> dict[str, Amount]:
    """What a job adds to a backlog. An array stands for the subjobs that have not started."""
    count = job.array.queued if job.array else job.index is None or job.state in ON_NODES
    return {"": int(count)} | {name: count * amount for name, amount in job.ask.totals.items()}


def _add_backlog(backlog: Backlog, job: Job, sign: int) -> None:
    amounts = weight(job)
    for scope in ("", job.queue):
        for entity in job.entities:
            add_amounts(backlog.setdefault((scope, entity, False), {}), amounts, sign)
            if job.array or job.state in PENDING:
                add_amounts(backlog.setdefault((scope, entity, True), {}), amounts, sign)
