"""Explains a job: what keeps it from the scheduler, or else what the scheduler says, or else what became of it."""

import time
from collections.abc import Iterator

from qyard.model import indices
from qyard.model.errors import PbsError
from qyard.model.explanation import Explanation, Reason, Start
from qyard.model.job import HELD, ON_NODES, OVER, WAITING, Job
from qyard.rules.jobs import gates
from qyard.rules.jobs.transitions import outrun
from qyard.rules.why import outcomes, waiting
from qyard.rules.why.asker import Asker, command, counted, listed, reason

_HOLDS = {
    "u": ("a user hold", "Its owner or an operator"),
    "o": ("an operator hold", "An operator"),
    "s": ("a system hold", "A manager"),
}
_AWAITED = {"after": "start", "afterok": "succeed", "afternotok": "fail", "afterany": "end"}


def explain(asker: Asker, job: Job) -> Explanation:
    if job.state in OVER:
        return outcomes.ended(asker, job)
    if job.state in ON_NODES:
        return outcomes.on_nodes(asker, job)
    state = asker.state
    whole = job if job.index is None else state.jobs[job.array_id]
    answer = Explanation(job.id, job.state, _summary(asker, job, whole))
    if whole.array and not whole.array.waiting:
        return answer
    answer.reasons += [*_holds(whole), *_dependencies(asker, whole), *_runone(asker, whole), *_pace(asker, whole)]
    if state.queues[job.queue].routes:
        answer.reasons += _routing(asker, whole)
    else:
        waiting.add_reasons(asker, whole, answer)
    if whole.state == WAITING and len(answer.reasons) == 1:
        answer.start = Start(whole.not_before, "earliest")
    if whole.array and job.index is not None and (before := _subjobs_before(whole.array.waiting, job.index)):
        answer.reasons.append(reason("array", f"It comes after {counted(before, 'waiting subjob')}.", ahead=before))
        answer.start, answer.suggestion = answer.start and Start(answer.start.time, "earliest"), None
    if job.comment or whole.comment:
        answer.reasons.append(reason("comment", f"Its comment says: {job.comment or whole.comment}"))
    return answer


def _summary(asker: Asker, job: Job, whole: Job) -> str:
    if (array := job.array) and array.started:
        running = array.running + array.exiting
        return f"Array {job.id} has begun: {running} running, {array.queued} queued, {array.ended} ended."
    noun = "Array" if job.array else "Job" if job is whole else "Subjob"
    how = {HELD: "is held", WAITING: "waits for its time"}.get(whole.state, "is queued")
    return f"{noun} {job.id} {how} in {job.queue}. It was submitted {asker.when(job.ctime)}."


def _subjobs_before(waiting: indices.Indices, index: int) -> int:
    return sum(len(range(first, min(last + 1, index), step)) for first, last, step in waiting)


def _holds(job: Job) -> Iterator[Reason]:
    for letter in job.holds:
        (name, who), lift = _HOLDS[letter], command("qrls", "-h", letter, job.id)
        yield reason("hold", f"It has {name}. {who} can lift it: {lift}", type=letter, command=lift)


def _dependencies(asker: Asker, job: Job) -> Iterator[Reason]:
    by_kind: dict[str, list[str]] = {}
    for other, kind in asker.state.waits_for.get(job.id, ()):
        by_kind.setdefault(kind, []).append(other)
    for kind, others in by_kind.items():
        # Its own `depend` names these jobs, so only their states may be a secret.
        names = [f"{one} (state {asker.state.jobs[one].state})" if asker.sees_job(one) else one for one in others]
        yield reason("dependency", f"It waits for {listed(names)} to {_AWAITED[kind]}.", type=kind, jobs=others)
    if job.depend_on > 0:
        text = f"It waits for {counted(job.depend_on, 'more job')} to name it in a before dependency."
        yield reason("dependency", text, type="on", count=job.depend_on)


def _runone(asker: Asker, job: Job) -> Iterator[Reason]:
    if job.runone is not None and outrun(asker.state, job):
        winner, leave = asker.state.runone_winners[job.runone], command("qrls", "-h", "s", job.id)
        text = f"Only one of its runone group may run, and {asker.job(winner)} does. To leave the group: {leave}"
        yield reason("runone", text, jobs=asker.visible(winner), command=leave)


def _pace(asker: Asker, job: Job) -> Iterator[Reason]:
    state = asker.state
    if job.not_before > state.now:
        # A date that is past in every time zone.
        undo = command("qalter", "-a", time.strftime("%Y%m%d%H%M", time.gmtime(state.now - 86400)), job.id)
        text = f"Its Execution_Time is {asker.when(job.not_before)}. To let it go now: {undo}"
        yield reason("execution_time", text, time=job.not_before, command=undo)
    if (
        job.array
        and (most := int(job.attrs.get("max_run_subjobs", 0)))
        and job.array.running + job.array.exiting >= most
    ):
        yield reason("max_run_subjobs", f"It may run only {counted(most, 'subjob')} at once.", limit=most)


def _routing(asker: Asker, job: Job) -> Iterator[Reason]:
    state = asker.state
    queue = state.queues[job.queue]
    needed = {HELD: "route_held_jobs", WAITING: "route_waiting_jobs"}.get(job.state)
    if not queue.settings.flag("started"):
        yield waiting.stopped(queue.name)
    elif needed and not queue.settings.flag(needed):
        yield reason("routing", f"Until then it stays in the routing queue, as {needed} is off.", queue=queue.name)
    else:
        for name in queue.settings.words("route_destinations"):
            try:
                gates.check_entry(state, gates.find_queue(state, name), job, routed=True)
                text = f"It will be offered to {name} again after route_retry_time."
            except PbsError as error:
                text = f"It cannot be routed to {name}: {asker.retold(str(error))}"
            yield reason("routing", text, queue=name)
