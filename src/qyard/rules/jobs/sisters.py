"""A run on several hosts. The sisters join, then the primary runs the script, and the run ends when all are clean."""

from msgspec.structs import replace

from qyard.model import messages, values
from qyard.model.effects import JOB, Send
from qyard.model.job import EXITING, SUSPENDED, Job
from qyard.model.messages import Discard, Ended, Exiting, Kill, NodeFile, Order, Pause, Started, Usage
from qyard.model.state import State
from qyard.rules.jobs import crews, ending, launching, releasing
from qyard.rules.jobs.transitions import set_state

_NODE_FAULTS = (messages.LOST, messages.NODE_FAILED)
_HOOK_DELETIONS = (messages.HOOK_REFUSED, messages.HOOK_DELETE)


def reconcile(state: State, job: Job, mom: str, known: bool) -> list[Order] | None:
    """The orders for a MoM that begins a session, or None if it has lost its part of the run."""
    run, crew = crews.parts(job)
    if not crews.holds(job, mom) or (mom == run.mom and not crew.launched):
        return []
    if known:
        return _standing_orders(state, job, mom)
    if job.state == EXITING:
        return None
    if mom in crew.joining:
        return [crews.once(state, job, launching.join_orders)[mom], *_standing_orders(state, job, mom)]
    if mom == run.mom and run.session is None:
        return [launching.launch_order(state, job), *_standing_orders(state, job, mom)]
    return None


def _standing_orders(state: State, job: Job, mom: str) -> list[Order]:
    run, crew = crews.parts(job)
    if mom != run.mom and (job.state == EXITING or mom in crew.leaving):
        return [_kill_order(state, job)]
    orders: list[Order] = (
        launching.standing_orders(state, job)
        if mom == run.mom
        else [Pause(job.id, job.run_number, job.state == SUSPENDED)]
    )
    if crew.whole and job.state != EXITING:
        orders.append(NodeFile(job.id, job.run_number, crews.once(state, job, crews.node_file)))
    return orders


def _kill_order(state: State, job: Job) -> Kill:
    return Kill(job.id, job.run_number, launching.kill_delay(state, job))


def take_report(state: State, job: Job, mom: str, report: Started | Usage | Exiting | Ended) -> None:
    run, crew = crews.parts(job)
    if isinstance(report, Exiting):
        if mom == run.mom:
            _wind_up(state, job)
        return
    crews.add_usage(state, run, mom, report.used)
    if isinstance(report, Ended):
        _part_ended(state, job, mom, report)
        return
    if isinstance(report, Started) and mom in crew.joining:
        _joined(state, job, mom)
    elif isinstance(report, Started) and mom == run.mom and run.session is None:
        run.session, run.jobdir = report.session, report.jobdir
        state.unsaved.jobs[job.id] = job
    _check_cput(state, job)


def _joined(state: State, job: Job, mom: str) -> None:
    run, crew = crews.parts(job)
    del crew.joining[mom]
    state.unsaved.jobs[job.id] = job
    if not crew.joining and not crew.result:
        crew.launched = True
        state.log(JOB, "Job", job.id, f"All {len(crew.sisters)} sister MoMs have joined")
        orders = [launching.launch_order(state, job), *launching.standing_orders(state, job) * (job.state == SUSPENDED)]
        state.effects += [Send(run.mom, order) for order in orders]


def _check_cput(state: State, job: Job) -> None:
    run, crew = crews.parts(job)
    if "cput" in job.ask and job.state != EXITING:
        used, limit = values.parse_duration(run.used.get("cput", "0")), values.parse_duration(job.ask["cput"])
        if used > limit:
            crew.verdict = messages.OVER_CPUT, f"job killed: cput {used} exceeded limit {limit}"
            _abort(state, job)


def _wind_up(state: State, job: Job) -> None:
    """The script is over, or will not begin."""
    if job.state != EXITING:
        set_state(state, job, EXITING)
        crews.kill(state, job, list(crews.parts(job)[1].sisters), _kill_order(state, job))


def _abort(state: State, job: Job) -> None:
    run, crew = crews.parts(job)
    assert crew.verdict
    status, note = crew.verdict
    state.effects.append(Send(run.mom, messages.Tell(job.id, job.run_number, f"=>> PBS: {note}", False, True)))
    how = ending.RERUN if status in _NODE_FAULTS and job.rerunnable else ending.DELETE
    ending.kill(state, job, how, launching.kill_delay(state, job))


def check_silence(state: State, job: Job, mom: str, note: str) -> None:
    """A script that is not rerunnable goes on, as the silent host may yet return with its work."""
    run, crew = crews.parts(job)
    if not crews.holds(job, mom):
        return
    if mom == run.mom:
        hopeless = run.ending or (job.rerunnable and job.state != EXITING)
    else:
        hopeless = job.rerunnable or job.state == EXITING or mom in crew.leaving
    if hopeless or not crew.launched:
        give_up(state, job, mom, messages.NODE_FAILED, note)


def give_up(state: State, job: Job, mom: str, status: int, note: str) -> None:
    _part_ended(state, job, mom, Ended(job.id, job.run_number, status, {}, note=note))


def _part_ended(state: State, job: Job, mom: str, report: Ended) -> None:
    run, crew = crews.parts(job)
    state.effects.append(Send(mom, Discard(job.id, job.run_number)))
    state.unsaved.jobs[job.id] = job
    if mom != run.mom:
        del crew.sisters[mom], state.moms[mom].jobs[job.id]
        crew.joining.pop(mom, None)
    if not crew.launched:
        _fail_join(state, job, mom, report)
    elif mom == run.mom:
        crew.result = report
        _wind_up(state, job)
    elif mom in crew.leaving:
        releasing.shrink(state, job)
    elif not (run.ending or crew.verdict) and (report.exit_status < 0 or job.state != EXITING):
        crew.verdict = _verdict(mom, report)
        if job.state != EXITING:
            _abort(state, job)
    if crew.result and not crew.sisters:
        _conclude(state, job, crew.result)


def _verdict(mom: str, report: Ended) -> tuple[int, str]:
    return min(report.exit_status, 0) or messages.LOST, f"on {mom}: {report.note or 'its part of the job ended'}"


def _fail_join(state: State, job: Job, mom: str, report: Ended) -> None:
    _, crew = crews.parts(job)
    if not crew.result:
        status = report.exit_status if report.exit_status in _HOOK_DELETIONS else messages.RETRY
        note = f"{mom} could not join the job: {report.note or 'its part ended'}"
        crew.result = Ended(job.id, job.run_number, status, {}, note=note, node_fault=report.node_fault)
        _wind_up(state, job)


def _conclude(state: State, job: Job, result: Ended) -> None:
    """What befell a sister is the cause of a script's failure, even if the script was the first to report."""
    run, crew = crews.parts(job)
    status, note = result.exit_status, result.note
    if crew.verdict and (run.ending or status > 0):
        status, note = crew.verdict[0], "; ".join(filter(None, (crew.verdict[1], note)))
    ending.run_ended(state, job, replace(result, exit_status=status, note=note, used=run.used))
