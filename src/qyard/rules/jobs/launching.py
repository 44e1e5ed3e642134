"""The orders that launch a run at its MoMs, and those that a returning MoM must hear again."""

from msgspec.structs import replace

from qyard.model.ask import SCHEDSELECT
from qyard.model.job import EXITING, RERUN, SUSPENDED, Job, Run
from qyard.model.messages import Amend, ChunkOnHost, Kill, Launch, Order, Pause
from qyard.model.state import State
from qyard.rules import accounting
from qyard.rules.jobs import crews, drafting

_KILL_DELAY = 10


def kill_delay(state: State, job: Job) -> int:
    delay = state.queues[job.queue].settings.number("kill_delay")
    return _KILL_DELAY if delay is None else delay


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
