"""Starts a job on the vnodes chosen for it, once they are checked again."""

import math
import re

from msgspec.structs import replace

from qyard.model import errors, indices, values
from qyard.model.ask import SCHEDSELECT
from qyard.model.effects import JOB, Send
from qyard.model.errors import PbsError
from qyard.model.job import EXITING, PENDING, RERUN, RUNNING, SUSPENDED, Job, Run
from qyard.model.messages import Amend, ChunkOnHost, Kill, Launch, Order, Pause
from qyard.model.placement import Placement, Share, by_vnode, exec_vnode
from qyard.model.request import OPERATOR, Caller
from qyard.model.state import State
from qyard.model.values import Amount
from qyard.rules import access, accounting, mail
from qyard.rules.jobs import crews, dependencies, drafting, ids, ledger, runone
from qyard.rules.jobs.transitions import outrun, refresh, set_state

KILL_DELAY = 10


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
        state.effects += [Send(mom, order) for mom, order in join_orders(state, job).items()]
    else:
        state.effects.append(Send(job.run.mom, launch_order(state, job)))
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


def kill_delay(state: State, job: Job) -> int:
    delay = state.queues[job.queue].settings.number("kill_delay")
    return KILL_DELAY if delay is None else delay


def launch_order(state: State, job: Job) -> Launch:
    run = job.run
    assert run
    asked = (chunk for chunk in job.ask.chunks for _ in range(chunk.count))
    chunks = [
        ChunkOnHost(host, {share.vnode: share.amounts for share in shares}, chunk.mpiprocs, chunk.ompthreads)
        for (host, _), shares, chunk in zip(run.slots, run.placement, asked, strict=True)
    ]
    digests = job.script.split()
    return Launch(
        job=job.id,
        run=job.run_number,
        name=job.name,
        queue=job.queue,
        user=job.user,
        group=job.group,
        output=job.output,
        error=job.error,
        script=state.archive.text(job.script) if len(digests) == 1 else b"",
        pieces=digests if len(digests) > 1 else [],
        variables=drafting.environment_of(state, job),
        resources=job.ask.resource_list,
        attrs=job.attrs,
        chunks=chunks,
        exec_vnode=run.exec_vnode,
        kill_delay=kill_delay(state, job),
        index=job.index,
        array_id="" if job.index is None else job.array_id,
        exclusive=bool(run.exclusive),
        nodes=crews.node_file(state, job) if run.crew else b"",
        for_hooks=_for_hooks(job, run) if state.hooked else {},
    )


def join_orders(state: State, job: Job) -> dict[str, Launch]:
    """By sister."""
    assert job.run
    launch, chunks = launch_order(state, job), dict[str, list[ChunkOnHost]]()
    for shares, chunk in zip(job.run.placement, launch.chunks, strict=True):
        chunks.setdefault(crews.mom_of(state, shares), []).append(chunk)
    launch.script, launch.pieces, launch.exec_vnode = b"", [], launch.exec_vnode if state.hooked else ""
    numbered = enumerate(chunks.items())
    return {mom: replace(launch, chunks=own, sister=number) for number, (mom, own) in numbered if number}


def standing_orders(state: State, job: Job) -> list[Order]:
    """What the MoM that runs the script must have been told since the launch."""
    assert job.run
    run = job.id, job.run_number
    if job.run.ending:
        return [Kill(*run, kill_delay(state, job), job.run.ending == RERUN)]
    if job.state == EXITING:
        return []
    return [Amend(*run, job.ask.resource_list), Pause(*run, job.state == SUSPENDED)]


def _for_hooks(job: Job, run: Run) -> dict[str, str]:
    numbers = {"ctime": job.ctime, "qtime": job.qtime, "stime": run.started, "run_count": job.run_count}
    return {name: str(number) for name, number in numbers.items()} | {
        "Job_Owner": f"{job.owner}@{job.host}",
        "Submit_Host": job.host,
        "egroup": job.group,
        "exec_host": accounting.exec_host(run),
        "schedselect": job.ask[SCHEDSELECT],
    }


def check_qrun(state: State, caller: Caller, job: Job) -> None:
    """qrun overrules holds, limits and the queue, but not a runone group."""
    access.require_rank(caller, OPERATOR)
    ids.require_live(job)
    if job.array:
        raise PbsError(errors.IVALREQ, f"name subjobs, such as '{job.subjob_id(job.array.submitted[0][0])}'")
    if job.state not in PENDING:
        raise PbsError(errors.BADSTATE)
    if outrun(state, job if job.index is None else state.jobs[job.array_id]):
        raise PbsError(errors.BADSTATE, "another member of its runone group is running")
    if state.queues[job.queue].routes:
        raise PbsError(errors.IVALREQ, f"{job.queue} is a routing queue: qmove the job first")


def read_vnodes(state: State, job: Job, text: str) -> tuple[Placement, list[str]]:
    """What `qrun -H` was given: `(a:ncpus=2+b:ncpus=1)+(c:ncpus=1)`, or only the names of vnodes to choose from."""
    placement = []
    for bracketed, bare in re.findall(r"\(([^()]*)\)|([^()+]+)", text):
        placement.append([_read_share(state, part) for part in (bracketed or bare).split("+")])
    if not any(share.amounts for chunk in placement for share in chunk):
        return [], [share.vnode for chunk in placement for share in chunk]
    if len(placement) != (count := sum(chunk.count for chunk in job.ask.chunks)):
        raise PbsError(errors.BADNODESPEC, f"the job has {count} chunks, and this names {len(placement)}")
    if any(len({state.vnodes[share.vnode].host for share in chunk}) > 1 for chunk in placement):
        raise PbsError(errors.BADNODESPEC, "the vnodes of one chunk must be on one host")
    return placement, []


def _read_share(state: State, text: str) -> Share:
    name, *pairs = text.strip().split(":")
    if name not in state.vnodes:
        raise PbsError(errors.UNKNODE, f"there is no vnode {name!r}")
    amounts = {}
    for typed, _, value in (pair.partition("=") for pair in pairs):
        resource = state.catalog.need(typed)
        try:
            if not resource.used_on_vnode:
                raise ValueError("it is not used up on a vnode")
            amounts[resource.name] = resource.amount(resource.canonical(value))
        except ValueError as error:
            raise PbsError(errors.BADNODESPEC, f"{typed}: {error}") from None
    return Share(name, amounts)
