"""What MoMs report, and what is done when one comes or goes."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import chain

from msgspec.structs import replace

from qyard.model import messages
from qyard.model.bounds import NUMBER
from qyard.model.effects import ADMIN, SYSTEM, Presence, Send
from qyard.model.job import EXITING, Job
from qyard.model.messages import Discard, Ended, Exiting, Hello, Inventory, Order, Started, Usage
from qyard.model.resources import Resource
from qyard.model.state import State
from qyard.model.text import printable
from qyard.model.vnode import Mom
from qyard.rules.cluster import hooks, resources, settings, vnodes
from qyard.rules.jobs import crews, ending, launching, sisters
from qyard.rules.jobs.transitions import set_state
from qyard.rules.reservations.degrading import GRACE_SECONDS

RunReport = Started | Usage | Exiting | Ended
_TROUBLE_LENGTH = 500


def hello(state: State, greeting: Hello) -> None:
    """A whole greeting in one step, for a driver that keeps nobody waiting."""
    for _ in chain(take_inventory(state, greeting.host, greeting.inventory), connected(state, greeting)):
        pass


def connected(state: State, greeting: Hello) -> Iterator[None]:
    """Once its inventory is in, put right every difference between the MoM's runs and the server's.

    Requests may come between two runs. What they order for a run that the MoM lacks is lost, and is repeated here.
    """
    mom = state.moms[greeting.host]
    _set_connected(state, mom, True)
    set_trouble(state, mom.name, greeting.trouble)
    orders: list[Order] = [messages.Welcome(state.name), settings.privacy(state), hooks.for_moms(state)]
    orders += [Discard(job_id, run) for job_id, run in greeting.runs if not _current(state, mom.name, job_id, run)]
    state.effects += [Send(mom.name, order) for order in orders]
    known = set(greeting.runs)
    for run in [(job.id, job.run_number) for job in state.jobs_of(mom.jobs)]:
        if job := _current(state, mom.name, *run):
            _reconcile(state, job, mom.name, run in known)
        yield


def _reconcile(state: State, job: Job, mom: str, known: bool) -> None:
    assert job.run
    orders: list[Order] | None = None
    if job.run.crew:
        orders = sisters.reconcile(state, job, mom, known)
    elif known:
        orders = launching.standing_orders(state, job)
    elif job.run.session is None and job.state != EXITING:
        orders = [launching.launch_order(state, job), *launching.standing_orders(state, job)]
    note = f"its MoM on {mom} no longer knows of the run"
    if orders is not None:
        state.effects += [Send(mom, order) for order in orders]
    elif job.run.crew:
        sisters.give_up(state, job, mom, messages.LOST, note)
    else:
        ending.give_up(state, job, messages.LOST, note)


def disconnected(state: State, name: str) -> None:
    mom = state.moms[name]
    _set_connected(state, mom, False)
    check_silence(state, name)


def _set_connected(state: State, mom: Mom, connected: bool) -> None:
    mom.connected = connected
    _announce(state, mom, "node up" if connected else "node down: communication closed")


def set_trouble(state: State, name: str, trouble: str) -> None:
    """It is not stored, since each session begins with it."""
    mom, trouble = state.moms[name], printable(trouble[:_TROUBLE_LENGTH])
    if trouble != mom.trouble:
        mom.trouble = trouble
        _announce(state, mom, f"node out of service: {trouble}" if trouble else "node back in service")


def _announce(state: State, mom: Mom, text: str) -> None:
    mom.silent_since = state.now
    for name in mom.vnodes:
        state.vnodes[name].changed = int(state.now)
    state.news.vnodes.update(mom.vnodes)
    state.effects.append(Presence(mom.name))
    state.wake_at(state.now + (GRACE_SECONDS if mom.down else 0), "degraded")
    state.log(SYSTEM, "Node", mom.name, text)


def check_silence(state: State, name: str) -> None:
    """A job that is not rerunnable stays where it is, since it may still be running and its result may yet come."""
    mom, patience = state.moms[name], state.server.number("node_fail_requeue")
    if mom.connected or not patience:
        return
    if (deadline := mom.silent_since + max(patience, 1)) > state.now:
        state.wake_at(deadline, "mom", name)
        return
    note = f"{name} has been silent for {patience} seconds"
    for job in state.jobs_of(mom.jobs):
        assert job.run
        if job.run.crew:
            sisters.check_silence(state, job, name, note)
        elif job.run.ending or (job.rerunnable and job.state != EXITING):
            ending.give_up(state, job, messages.NODE_FAILED, note)


def take_inventory(state: State, name: str, inventory: Inventory) -> Iterator[None]:
    """Anything else may happen between two vnodes."""
    mom = vnodes.find_mom(state, name)
    for resource, (type_name, flags) in inventory.resources.items():
        resources.report(state, name, Resource(resource, type_name, flags, found=True))
    for vnode_name, typed in inventory.vnodes.items():
        vnodes.report(state, name, vnode_name, typed)
        yield
    for gone in [one for one in mom.vnodes if one not in inventory.vnodes]:
        if (vnode := state.vnodes.get(gone)) and vnode.reported and not vnode.stale:
            vnodes.put(state, gone, replace(vnodes.record_of(vnode), stale=True, changed=int(state.now)))
            yield


def _current(state: State, mom: str, job_id: str, run: int) -> Job | None:
    job = state.jobs.get(job_id)
    return job if job and job.run_number == run and crews.holds(job, mom) else None


@lru_cache(maxsize=4096)
def _is_amount(resource: Resource, text: str) -> bool:
    try:
        resource.canonical(text)
        return abs(resource.amount(text)) <= NUMBER
    except ValueError:
        return False


def _drop_unreadable(state: State, job: Job, mom: str, used: dict[str, str]) -> None:
    """Sums, fairshare and listings all take these for numbers."""
    for name, text in list(used.items()):
        if (resource := state.catalog.get(name)) and resource.numeric and not _is_amount(resource, text):
            del used[name]
            state.log(ADMIN, "Job", job.id, f"Not taken from {mom}: resources_used.{name} = {text[:80]}")


def take_report(state: State, mom: str, report: RunReport) -> None:
    if (job := _current(state, mom, report.job, report.run)) is None:
        state.effects.append(Send(mom, Discard(report.job, report.run)))
        return
    run = job.run
    assert run
    if not isinstance(report, Exiting):
        _drop_unreadable(state, job, mom, report.used)
    if run.crew:
        sisters.take_report(state, job, mom, report)
        return
    match report:
        case Ended():
            ending.run_ended(state, job, report)
        case Started():
            run.used = report.used or run.used
            if run.session is None:
                run.session, run.jobdir = report.session, report.jobdir
                state.unsaved.jobs[job.id] = job
        case Usage():
            # Not worth a commit: the MoM says it again after a restart.
            run.used = report.used
        case Exiting():
            set_state(state, job, EXITING)
