"""Which MoMs have a part of a run, and what they have used between them."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from qyard.model import messages
from qyard.model.effects import Send
from qyard.model.job import ON_NODES, Crew, Job, Run
from qyard.model.messages import Discard, Ended, Kill, Order
from qyard.model.placement import Placement, Share
from qyard.model.state import State
from qyard.rules import accounting
from qyard.rules.jobs import ledger

T = TypeVar("T")
# Every host reports the whole job's.
_NOT_SUMMED = ("walltime", "ncpus")


def mom_of(state: State, chunk: list[Share]) -> str:
    return state.vnodes[chunk[0].vnode].mom.name


def form(state: State, placement: Placement) -> Crew | None:
    """None for a run on one host."""
    _, *sisters = dict.fromkeys([mom_of(state, chunk) for chunk in placement])
    return Crew(dict.fromkeys(sisters), dict.fromkeys(sisters)) if sisters else None


def parts(job: Job) -> tuple[Run, Crew]:
    assert job.run and job.run.crew
    return job.run, job.run.crew


def holds(job: Job, mom: str) -> bool:
    """Whether this MoM has a part of the job's run that has not ended."""
    if (run := job.run) is None or job.state not in ON_NODES:
        return False
    if run.crew is None:
        return mom == run.mom
    return run.crew.result is None if mom == run.mom else mom in run.crew.sisters


def working(run: Run) -> list[str]:
    """The MoMs that have been sent their part, and have not ended it."""
    if (crew := run.crew) is None:
        return [run.mom]
    return [run.mom, *crew.sisters] if crew.launched and not crew.result else list(crew.sisters)


def staying(run: Run) -> list[str]:
    return [mom for mom in working(run) if not (run.crew and mom in run.crew.leaving)]


def send(state: State, run: Run, order: Order) -> None:
    state.effects += [Send(mom, order) for mom in staying(run)]


def kill(state: State, job: Job, moms: list[str], order: Kill) -> None:
    """The job need not wait for a MoM that has long been silent, so those get another look."""
    _, crew = parts(job)
    for mom in moms:
        state.effects.append(Send(mom, order))
        if not state.moms[mom].connected:
            state.wake_at(state.now, "mom", mom)
    if not crew.launched and not crew.result:
        crew.result = Ended(job.id, job.run_number, messages.FAILED_BEFORE_FILES, {})


def node_file(state: State, job: Job) -> bytes:
    """As messages carry it."""
    run, crew = parts(job)
    counts = (chunk.mpiprocs for chunk in job.ask.chunks for _ in range(chunk.count))
    chunks = zip(run.slots, run.placement, counts, strict=True)
    lines = [f"{host}\n" * count for (host, _), chunk, count in chunks if mom_of(state, chunk) not in crew.leaving]
    return zlib.compress("".join(lines).encode())


def once(state: State, job: Job, work: Callable[[State, Job], T]) -> T:
    """For what takes a look at every host, and may be asked for by each in turn. Only the last result is kept."""
    run = job.run
    assert run
    basis = job.id, job.run_number, len(run.placement), len(run.crew.leaving) if run.crew else 0
    known: tuple[object, T] | None = state.memo.get(work)
    if known is None or known[0] != basis:
        known = state.remember(work, (basis, work(state, job)))
    return known[1]


def add_usage(state: State, run: Run, mom: str, used: dict[str, str]) -> None:
    """The sums change by what this MoM adds to its last report, whatever the number of hosts."""
    assert run.crew
    before, total = run.crew.used.get(mom, {}), run.used.copy()
    for name, text in used.items():
        resource = state.catalog.get(name)
        if resource and resource.numeric and name not in _NOT_SUMMED:
            with suppress(ValueError):
                others = resource.amount(total.get(name, "0")) - resource.amount(before.get(name, "0"))
                total[name] = resource.text(others + resource.amount(text))
        elif mom == run.mom or (name not in total and name not in _NOT_SUMMED):
            total[name] = text
    run.used, run.crew.used[mom] = total, before | used


def disband(state: State, job: Job) -> None:
    """For a run that is off its nodes. The job is again what it was before any were released."""
    run, crew = parts(job)
    state.effects += [Send(mom, Discard(job.id, job.run_number)) for mom in crew.sisters]
    run.crew = None
    if whole := crew.whole:
        accounting.phase(state, job, "e")
        ledger.tally(state, job, -1)
        job.ask = state.asks.of(job.ask | whole.ask)
        ledger.tally(state, job, 1)
        run.placement, run.slots, run.exec_vnode = whole.placement, whole.slots, whole.exec_vnode
