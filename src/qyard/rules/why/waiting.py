"""Puts into words what the scheduler has against a job."""

from collections.abc import Iterator

from qyard.model.explanation import Explanation, Reason, Start
from qyard.model.job import Job
from qyard.rules.why.asker import HIDDEN, Asker, command, counted, reason
from qyard.rules.why.smaller import suggest
from qyard.sched.calendar import SOME_DAY
from qyard.sched.explain import MOST_AHEAD, Inquiry
from qyard.sched.refusal import Cause, Refusal

_TEXTS = {
    Cause.DEDICATED: "In dedicated time only the dedicated queues run jobs, and they run none outside it.",
    Cause.PRIME_ONLY: "Its queue runs jobs only in prime time.",
    Cause.NON_PRIME_ONLY: "Its queue runs jobs only outside prime time.",
    Cause.CROSSES_DEDICATED: "It would still be running when dedicated time begins or ends.",
    Cause.CROSSES_INTO_PRIME: "It would still be running when prime time begins.",
    Cause.CROSSES_OUT_OF_PRIME: "It would still be running when prime time ends.",
    Cause.NO_SHARES: "It has no fairshare shares, and the site runs only jobs that have some.",
    Cause.UNDER_THRESHOLD: "Its job_sort_formula value is not above job_sort_formula_threshold.",
}
# Nobody can tell when these will pass.
_OPEN_ENDED = (Cause.QUEUE_STOPPED, Cause.RESERVATION_NOT_RUNNING, Cause.NO_SHARES, Cause.UNDER_THRESHOLD, Cause.VETO)
_ON_VNODES = (Cause.RESOURCE, Cause.VNODES, Cause.PLACEMENT_SET)
_KINDS = {"u": "user", "g": "group", "p": "project"}


def add_reasons(asker: Asker, job: Job, answer: Explanation) -> None:
    """Of a job that is kept from the scheduler, only what would stop it for good is told."""
    inquiry, scheduling = asker.scheduler.explain(job), asker.state.server.flag("scheduling")
    refusals = [refusal for refusal in inquiry.refusals() if job.wants_to_start or refusal.never]
    if not scheduling:
        answer.reasons.append(scheduling_off())
    reservation = asker.state.reservations.get(asker.state.queues[job.queue].reservation)
    if reservation and not reservation.running:
        # It will have the reservation's vnodes, whatever the others are doing now.
        refusals = [refusal for refusal in refusals if refusal.cause not in _ON_VNODES]
        answer.start = Start(reservation.current.start, "earliest") if job.wants_to_start else None
    for refusal in refusals:
        answer.reasons += _words(asker, job, inquiry, refusal)
    if not (job.wants_to_start and scheduling):
        return
    if not refusals:
        answer.reasons.append(reason("none", "Nothing is in its way. It is about to start."))
    elif not any(refusal.cause in _OPEN_ENDED for refusal in refusals):
        if not any(refusal.never for refusal in refusals):
            _add_prospects(inquiry, answer)
        answer.suggestion = suggest(asker, job, inquiry)


def _add_prospects(inquiry: Inquiry, answer: Explanation) -> None:
    if ahead := inquiry.jobs_ahead():
        count = f"more than {MOST_AHEAD} jobs" if ahead > MOST_AHEAD else counted(ahead, "job")
        answer.reasons.append(reason("order", f"It has {count} ahead of it.", ahead=ahead))
    answer.start = inquiry.start()


def scheduling_off() -> Reason:
    turn_on = command("qmgr", "-c", "set server scheduling = True")
    return reason("scheduling_off", f"Scheduling is off. An operator can turn it on: {turn_on}", command=turn_on)


def stopped(queue: str) -> Reason:
    start = command("qstart", queue)
    return reason(
        "queue_stopped", f"Its queue is stopped. An operator can start it: {start}", queue=queue, command=start
    )


def _words(asker: Asker, job: Job, inquiry: Inquiry, refusal: Refusal) -> Iterator[Reason]:
    match cause := refusal.cause:
        case Cause.QUEUE_STOPPED:
            yield stopped(job.queue)
        case Cause.RESERVATION_NOT_RUNNING:
            name = asker.state.queues[job.queue].reservation
            yield reason(cause, f"It is in reservation {name}, which has not begun.", reservation=name)
        case Cause.LIMIT | Cause.POOL | Cause.RESOURCE if not asker.sees_resource(refusal.resource):
            text = f"It {'can never run, for lack of' if refusal.never else 'waits for'} {HIDDEN}."
            yield reason(cause, text, never=refusal.never)
        case Cause.LIMIT:
            yield _limit(asker, refusal)
        case Cause.POOL | Cause.RESOURCE:
            yield _shortage(refusal)
        case Cause.VNODES if not any(part.suitable for part in inquiry.census()):
            text = f"No vnode serves queue {job.queue}. A vnode that has a queue of its own serves no other."
            yield reason(cause, text, never=refusal.never)
            return
        case Cause.VNODES if not (refusal.never or inquiry.is_reachable):
            pass  # What follows tells of those that are out of service.
        case Cause.VNODES:
            text = "there are too few vnodes" if refusal.never else "too few vnodes are free"
            yield reason(cause, _sentence(refusal, f"{text} for place={job.ask['place']}"), never=refusal.never)
        case Cause.PLACEMENT_SET:
            yield _placement_set(asker, refusal)
        case Cause.CALENDAR:
            yield from _bookings(asker, inquiry)
        case Cause.STRICT_ORDER:
            text = f"Jobs start strictly in order here, and {asker.job(inquiry.barrier)} is still waiting."
            yield reason(cause, text, jobs=asker.visible(inquiry.barrier))
        case Cause.VETO:
            yield reason(cause, f"Its last start was refused, and will be tried again: {refusal.text}")
        case _:
            yield reason(cause, _TEXTS.get(cause) or refusal.reason)
    if refusal.cause in _ON_VNODES and not refusal.never:
        yield from _vnodes(asker, inquiry)


def _sentence(refusal: Refusal, text: str) -> str:
    return f"It can never run: {text}." if refusal.never else f"{text[0].upper()}{text[1:]}."


def _amounts(refusal: Refusal) -> dict[str, object]:
    names = ("resource", "wanted", "free", "total", "queue")
    return {name: text for name in names if (text := getattr(refusal, name))} | {"never": refusal.never}


def _limit(asker: Asker, refusal: Refusal) -> Reason:
    kind, name = refusal.entity or ("o", "")
    who = f"{_KINDS[kind]} {name}" if kind in _KINDS else "all jobs together"
    where = f"in queue {refusal.queue}" if refusal.queue else "on this server"
    if resource := refusal.resource:
        amount = asker.state.catalog[resource].amount
        too_large = amount(refusal.wanted) > amount(refusal.total)
        left = f"It needs {refusal.wanted}, " + (
            "so waiting will not help" if too_large else f"with {refusal.free} left"
        )
        text = f"The limit for {who} {where} is {resource}={refusal.total} at once (max_run_res). {left}."
    else:
        text = f"The limit of {counted(int(refusal.total), 'running job')} for {who} {where} is reached (max_run)."
    return reason(refusal.cause, text, entity=f"{kind}:{name or 'PBS_ALL'}", **_amounts(refusal))


def _shortage(refusal: Refusal) -> Reason:
    resource, need = refusal.resource, f"it needs {refusal.resource}={refusal.wanted}"
    owner = f"queue {refusal.queue} has" if refusal.queue else "the server has"
    owner = owner if refusal.cause == Cause.POOL else "the vnodes that it may use have"
    if not refusal.wanted:
        text = f"too few hosts have enough {resource}{'' if refusal.never else ' free'} for its chunks"
    elif refusal.never or not refusal.free:
        text = f"{need}, and {owner} {'only ' * bool(refusal.free)}{refusal.total}"
    else:
        text = f"{need}, and {owner} {refusal.free} of {refusal.total} free"
    return reason(refusal.cause, _sentence(refusal, text), **_amounts(refusal))


def _placement_set(asker: Asker, refusal: Refusal) -> Reason:
    keys = [key for key in refusal.resource.split(",") if key and asker.sees_resource(key)]
    which = f"one placement set{' of ' * bool(keys)}{', '.join(keys)}"
    text = f"it must fit in {which}, and none {'is large enough' if refusal.never else 'has enough free'}"
    return reason(refusal.cause, _sentence(refusal, text), keys=keys, never=refusal.never)


def _vnodes(asker: Asker, inquiry: Inquiry) -> Iterator[Reason]:
    parts = inquiry.census()
    for number, part in enumerate(parts[:4], 1):
        short = {name: count for name, count in part.short.items() if asker.sees_resource(name)}
        counts = {f"short of {name}": count for name, count in short.items()}
        counts |= {"in use and not to be shared": part.exclusive, "down or offline": part.out_of_service}
        if found := [f"{count} {what}" for what, count in counts.items() if count]:
            whom = f"part {number} of its select" if len(parts) > 1 else "it"
            text = f"Of {counted(part.suitable, 'vnode')} for {whom}: {', '.join(found)}."
            details = {"suitable": part.suitable, "exclusive": part.exclusive, "out_of_service": part.out_of_service}
            yield reason("vnode_count", text, short=short, **details)
    for host, trouble in list(inquiry.troubles().items())[:3]:
        yield reason("node_trouble", f"{host} is out of service until this has passed: {trouble}", host=host)
    if not inquiry.is_reachable:
        yield reason("nodes_down", "The vnodes that are in service are not enough for it. See: pbsnodes -l")


def _bookings(asker: Asker, inquiry: Inquiry) -> Iterator[Reason]:
    reservations, tops = inquiry.in_the_way()
    for name, start in reservations[:3]:
        begins = f"{'begins' if start > asker.state.now else 'began'} {asker.when(start)}"
        text = f"What it needs is free, but is booked for reservation {name}, which {begins}."
        yield reason("reservation", text, reservation=name, time=start)
    for job_id, start in tops[:3]:
        when = f" {asker.when(start)}" if asker.sees_job(job_id) and start < SOME_DAY else ""
        text = f"What it needs is free, but it would delay {asker.job(job_id)}, which is promised a start{when}."
        yield reason("top_job", text, jobs=asker.visible(job_id))
    if not (reservations or tops):
        yield reason(Cause.CALENDAR, "What it needs is free, but is booked for a reservation or a top job.")
