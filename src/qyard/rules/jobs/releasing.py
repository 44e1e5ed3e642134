"""pbs_release_nodes. The hosts stop being the job's once its processes there are gone."""

from collections import Counter

from qyard.model import bounds, errors
from qyard.model.ask import SCHEDSELECT, split_select
from qyard.model.effects import JOB
from qyard.model.errors import PbsError
from qyard.model.job import RUNNING, Job, Whole
from qyard.model.messages import Kill, NodeFile
from qyard.model.placement import Share, by_vnode, exec_vnode
from qyard.model.request import Request
from qyard.model.state import State
from qyard.rules import access, accounting, asking
from qyard.rules.jobs import crews, ids, launching, ledger


def release(state: State, request: Request, job: Job) -> list[str]:
    """Returns the MoMs that are to leave the job."""
    access.require_owner(request.caller, job.owner)
    ids.require_live(job)
    if job.array:
        raise PbsError(errors.IVALREQ, "name one subjob")
    if job.state != RUNNING or not (run := job.run) or (run.crew and not run.crew.launched):
        raise PbsError(errors.BADSTATE, "its script must be running")
    crew, options = run.crew, request.options
    sisters = [mom for mom in crew.sisters if mom not in crew.leaving] if crew else []
    if "vnodes" in options:
        leaving = _named(state, job, options["vnodes"].split("+"))
    elif "keep" in options:
        leaving = _all_but(state, job, sisters, options["keep"])
    else:
        leaving = sisters
    if crew and (newly := [mom for mom in leaving if mom not in crew.leaving]):
        crew.whole = crew.whole or Whole({}, run.placement, run.slots, run.exec_vnode)
        crew.leaving |= dict.fromkeys(newly)
        state.touch(job)
        state.log(JOB, "Job", job.id, f"Releasing {'+'.join(newly)} at request of {request.caller}")
        crews.send(state, run, NodeFile(job.id, job.run_number, crews.node_file(state, job)))
        crews.kill(state, job, newly, Kill(job.id, job.run_number, launching.kill_delay(state, job)))
    return leaving


def _refusal(message: str, hint: str = "") -> PbsError:
    return PbsError(errors.SYSTEM, hint, message=message)


def _named(state: State, job: Job, names: list[str]) -> list[str]:
    """A name is a host's or a vnode's. A MoM leaves with all its vnodes, or not at all."""
    run = job.run
    assert run
    moms = {share.vnode: crews.mom_of(state, chunk) for chunk in run.placement for share in chunk}
    wanted, hosts = set(names), {state.vnodes[name].host for name in moms}
    if strangers := [name for name in names if name not in moms and name not in hosts]:
        raise _refusal(f"node(s) requested to be released not part of the job: {'+'.join(strangers)}")
    chosen = {name: mom for name, mom in moms.items() if name in wanted or state.vnodes[name].host in wanted}
    if primary := [name for name, mom in chosen.items() if mom == run.mom]:
        raise _refusal(f"Can't free '{primary[0]}' since it's on a primary execution host")
    leaving = dict.fromkeys(chosen.values())
    if rest := [name for name, mom in moms.items() if mom in leaving and name not in chosen]:
        raise _refusal("Can't free part of a host", f"name {' '.join(rest)} too, or the host")
    return list(leaving)


def _all_but(state: State, job: Job, sisters: list[str], keep: str) -> list[str]:
    if keep.startswith("select="):
        kept = _fitting(state, job, set(sisters), keep.removeprefix("select="))
        return [mom for mom in sisters if mom not in kept]
    if not (keep.isascii() and keep.isdigit() and len(keep) <= len(str(bounds.CHUNKS))):
        raise PbsError(errors.BADATVAL, "keep a number of hosts, or select=CHUNKS")
    if int(keep) > len(sisters):
        raise PbsError(errors.BADATVAL, f"the job has only {len(sisters)} hosts beside its primary one")
    return sisters[int(keep) :]


def _fitting(state: State, job: Job, sisters: set[str], select: str) -> set[str]:
    """The MoMs of the first chunks that are at least what the select asks for. Its most exacting parts go first."""
    assert job.run
    free = {at: chunk for at, chunk in enumerate(job.run.placement) if crews.mom_of(state, chunk) in sisters}
    kept = set()
    for count, texts in sorted(asking.read_select(state, select), key=lambda part: -len(part[1])):
        fitting = [at for at, chunk in free.items() if _fits(state, chunk, texts)]
        if len(fitting) < count:
            raise _refusal("could not satisfy the select statement", "it must describe chunks on the other hosts")
        kept |= {crews.mom_of(state, free.pop(at)) for at in fitting[:count]}
    return kept


def _fits(state: State, chunk: list[Share], texts: dict[str, str]) -> bool:
    vnode = state.vnodes[chunk[0].vnode]
    offered = {"host": vnode.host, "vnode": vnode.name} | vnode.available

    def has(name: str, text: str) -> bool:
        resource = state.catalog[name]
        if resource.used_on_vnode:
            return sum(share.amounts.get(name, 0) for share in chunk) >= resource.amount(text)
        if resource.numeric:
            return name in ("mpiprocs", "ompthreads") or resource.amount(offered.get(name, "0")) >= resource.amount(
                text
            )
        return text in offered.get(name, "False" if resource.type == "boolean" else "").split(",")

    return all(has(name, text) for name, text in texts.items())


def shrink(state: State, job: Job) -> None:
    """Free the hosts that are clean, once no more are about to be."""
    run, crew = crews.parts(job)
    assert crew.whole
    if any(mom in crew.sisters and state.moms[mom].connected for mom in crew.leaving):
        return
    gone = {mom for mom in crew.leaving if mom not in crew.sisters}
    kept = [at for at, chunk in enumerate(run.placement) if crews.mom_of(state, chunk) not in gone]
    parts = split_select(job.ask[SCHEDSELECT])
    part_of = [number for number, (count, _) in enumerate(parts) for _ in range(count)]
    counts = Counter(part_of[at] for at in kept)
    texts = asking.reselected(state, job.ask, [(count, parts[number][1]) for number, count in counts.items()])
    accounting.phase(state, job, "u")
    ledger.occupy(state, job, -1)
    ledger.tally(state, job, -1)
    crew.whole.ask = {name: job.ask[name] for name in texts} | crew.whole.ask
    crew.leaving = {mom: None for mom in crew.leaving if mom not in gone}
    job.ask = state.asks.of(job.ask | texts)
    run.placement, run.slots = [run.placement[at] for at in kept], [run.slots[at] for at in kept]
    run.exec_vnode = exec_vnode(run.placement, state.catalog)
    hosts = {state.vnodes[name].host for name in by_vnode(run.placement)}
    run.exclusive = tuple(name for name in run.exclusive if state.vnodes[name].host in hosts)
    ledger.tally(state, job, 1)
    ledger.occupy(state, job, 1)
    state.touch(job)
    accounting.phase(state, job, "c")
