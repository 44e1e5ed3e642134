"""pbs_rsub, and the scheduler's answer to it."""

from msgspec.structs import replace

from qyard.model import bounds, errors, values
from qyard.model.ask import Ask, join_select
from qyard.model.attributes.jobs import RESERVATION
from qyard.model.effects import Decided
from qyard.model.errors import PbsError
from qyard.model.job import ON_NODES, RUNNING, Job
from qyard.model.placement import Placement, Share, by_vnode
from qyard.model.request import MANAGER, OPERATOR, Caller, Request
from qyard.model.reservation import Occurrence, Reservation
from qyard.model.shared import share
from qyard.model.state import State
from qyard.rules import access, accounting, asking, mail
from qyard.rules.jobs import ids, ledger, routing, runone
from qyard.rules.reservations import course, overbooking, recurrence, times

# For a running job without a walltime.
_OPEN_ENDED = 5 * 365 * 86400
_IDLE_TIME = "00:10:00"


def submit(state: State, request: Request) -> Reservation:
    caller = request.caller
    _require_allowed(state, caller.user, caller.host)
    texts: dict[str, str] = {}
    RESERVATION.apply(texts, request.changes, caller.rank, state.catalog)
    if asking.SELECT in texts:
        asking.check_rights(state, texts[asking.SELECT], caller.rank)
    RESERVATION.apply(texts, request.edits, MANAGER, state.catalog)
    if "reserve_job" in texts or "qmove" in texts:
        return _for_job(state, caller, texts)
    start, end = times.span(*times.take(texts))
    times.require_future(state.now, "start", start)
    given = {key.partition(".")[2]: texts.pop(key) for key in sorted(texts) if key.startswith("Resource_List.")}
    if hosts := request.options.get("hosts", "").split():
        return _for_maintenance(state, caller, texts, given, hosts, Occurrence(start, end))
    if not {"place", "nodes"} & (given.keys() | state.server.group("resources_default").keys()):
        given["place"] = "free"
    ask = asking.build(state, None, share(given))
    starts = [start]
    if rule := texts.get("reserve_rrule"):
        starts = recurrence.starts(rule, texts.get("reserve_timezone", ""), start, end - start)
    occurrences = [Occurrence(one, one + end - start) for one in starts]
    return _create(state, caller, "S" if rule else "R", texts, ask, occurrences)


def _require_allowed(state: State, user: str, host: str) -> None:
    if not state.server.flag("resv_enable"):
        raise PbsError(errors.RESVAUTH_U, "the server's resv_enable is False")
    if barring := access.barred_by(state, state.server, "acl_resv_", user, host):
        raise PbsError(errors.RESVAUTH_U, f"{user} is shut out by the server's {barring}")


def _require_room(state: State, user: str, occurrences: int) -> None:
    own = [len(one.occurrences) for one in state.reservations.values() if one.owner == user]
    most, most_occurrences = bounds.RESERVATIONS_PER_USER, bounds.OCCURRENCES_PER_USER
    if len(own) >= most or sum(own) + occurrences > most_occurrences:
        hint = f"the limit for one user is {most} reservations, with {most_occurrences} occurrences among them"
        raise PbsError(errors.RESVAUTH_U, hint)


def _create(
    state: State,
    owner: Caller,
    letter: str,
    attrs: dict[str, str],
    ask: Ask,
    occurrences: list[Occurrence],
    job: str = "",
) -> Reservation:
    _require_room(state, owner.user, len(occurrences))
    while f"{letter}{state.next_number}" in state.queues:
        state.next_number += 1
    number, now = state.next_number, int(state.now)
    state.next_number += 1
    attrs["Authorized_Users"] = _with_owner(attrs.get("Authorized_Users", ""), owner)
    reservation = Reservation(
        id=f"{letter}{number}.{state.name}",
        number=number,
        owner=owner.user,
        host=owner.host,
        group=state.directory.group_of(owner.user) or "",
        ask=ask,
        attrs=attrs,
        occurrences=occurrences,
        count=len(occurrences),
        job=job,
        asap=bool(job) and not occurrences[0].placement,
        ctime=now,
        mtime=now,
    )
    course.save(state, reservation)
    standing = ""
    if reservation.standing:
        standing = f" recurrence_rule={attrs['reserve_rrule'].replace(' ', '')} timezone={attrs['reserve_timezone']}"
    waits = f" Interactive={attrs['interactive']}" if "interactive" in attrs else ""
    accounting.record(state, "U", reservation.id, f"requestor={accounting.word(str(owner))}{waits}{standing}")
    first = occurrences[0]
    course.log(state, reservation, f"New reservation submitted start={first.start} end={first.end}{standing}")
    if first.placement:
        confirm(state, reservation, occurrences)
    elif (patience := int(attrs.get("interactive", 0))) < 0:
        state.wake_at(now - patience + 2, "unconfirmed", reservation.id)
    return reservation


def _with_owner(users: str, owner: Caller) -> str:
    """A list that names the owner has settled whether they may submit."""
    entries = values.parse_words(users)
    named = any(entry.lstrip("+-").partition("@")[0] == owner.user for entry in entries)
    return users if named else ",".join([str(owner), *entries])


def _for_maintenance(
    state: State, caller: Caller, texts: dict[str, str], given: dict[str, str], hosts: list[str], when: Occurrence
) -> Reservation:
    access.require_rank(caller, OPERATOR)
    if given or "reserve_rrule" in texts:
        raise PbsError(errors.IVALREQ, "a maintenance reservation takes whole hosts, once: it has no -l and no -r")
    placement: Placement = []
    chunks = []
    for host in dict.fromkeys(hosts):
        if host not in state.hosts:
            raise PbsError(errors.UNKNODE, f"there is no host {host!r}")
        vnodes = [state.vnodes[name] for name in state.hosts[host]]
        placement.append([Share(vnode.name, {"ncpus": vnode.capacity.get("ncpus", 0)}) for vnode in vnodes])
        chunks.append((1, {"host": host, "ncpus": str(sum(share.amounts["ncpus"] for share in placement[-1]))}))
    ask = asking.build(state, None, share({"place": "exclhost", "select": join_select(chunks)}))
    reservation = _create(state, caller, "M", texts, ask, [replace(when, placement=placement)])
    state.wake_at(state.now, "degraded")
    return reservation


def _for_job(state: State, caller: Caller, texts: dict[str, str]) -> Reservation:
    asap = "qmove" in texts
    job = ids.find(state, texts.pop("qmove" if asap else "reserve_job"))
    access.require_owner(caller, job.owner)
    ids.require_whole(job)
    ids.require_live(job)
    fixed = ("Resource_List.", "reserve_")
    if clash := next((key for key in texts if key.startswith(fixed) and key != "reserve_timezone"), None):
        raise PbsError(errors.IVALREQ, f"{clash} cannot be given: the job decides the times and the resources")
    if job.array or state.queues[job.queue].reservation:
        raise PbsError(errors.IVALREQ, "the job must not be an array, nor already in a reservation")
    if not asap:
        if job.state != RUNNING:
            raise PbsError(errors.BADSTATE, "the job must be running; -W qmove= books a time for one that waits")
        return wrap(state, job, texts)
    if runone.has_begun(job):
        raise PbsError(errors.BADSTATE, "the job has started; --job wraps a running job")
    if not job.ask.walltime:
        raise PbsError(errors.BADTSPEC, "the job has no walltime to book: give it one with qalter -l walltime=")
    texts.setdefault("delete_idle_time", _IDLE_TIME)
    now = int(state.now)
    when = Occurrence(now, now + job.ask.walltime)
    return _create(state, Caller(job.owner, job.host), "R", texts, job.ask, [when], job.id)


def wrap(state: State, job: Job, texts: dict[str, str]) -> Reservation:
    """Make a reservation of what a running job holds."""
    assert job.run
    _require_allowed(state, job.owner, job.host)
    end = job.run.started + job.run.paused + (job.ask.walltime or _OPEN_ENDED)
    times.require_future(state.now + 1, "job's walltime's end", end)
    if not job.ask.walltime:
        texts.setdefault("delete_idle_time", _IDLE_TIME)
    when = Occurrence(job.run.started, end, job.run.placement)
    # An operator may have extended or forced the job into time that is booked.
    among = [*overbooking.bookings(state), overbooking.Booking(job.id, job.ask.place.sharing, [when])]
    for vnode, names in overbooking.find(state, among, by_vnode(when.placement).keys()).items():
        if job.id in names and (other := min(names - {job.id}, default="")):
            raise PbsError(errors.BADTSPEC, f"{other} has booked {vnode} before the job's walltime ends")
    return _create(state, Caller(job.owner, job.host), "R", texts, job.ask, [when], job.id)


def confirm(state: State, reservation: Reservation, occurrences: list[Occurrence]) -> None:
    job = state.jobs.get(reservation.job)
    if reservation.asap and (reason := _outdated(state, reservation, job)):
        deny(state, reservation, reason)
        return
    reservation.occurrences, reservation.confirmed = occurrences, True
    course.save(state, reservation)
    course.log(state, reservation, "Reservation confirmed")
    announce(state, reservation)
    mail.about_reservation(state, reservation, mail.CONFIRM, "CONFIRMED")
    if job:
        on_nodes = job.state in ON_NODES
        if on_nodes:
            ledger.occupy(state, job, -1)
        routing.transfer(state, job, state.queues[reservation.queue], job.ask)
        if on_nodes:
            ledger.occupy(state, job, 1)
    course.advance(state, reservation.id)


def _outdated(state: State, reservation: Reservation, job: Job | None) -> str:
    """Why the earliest time for a job, now that it has been found, is of no use to it."""
    if job is None or runone.has_begun(job):
        return "its job no longer waits"
    if state.queues[job.queue].reservation:
        return "its job is in another reservation by now"
    return "its job now asks for other resources" if job.ask != reservation.ask else ""


def announce(state: State, reservation: Reservation, changed: bool = False) -> None:
    """Record the values now in force, and tell whoever waits."""
    record_in_force(state, reservation, changed)
    state.effects.append(Decided(reservation.id, True))


def record_in_force(state: State, reservation: Reservation, changed: bool = False) -> None:
    current = reservation.current
    text = f"start={current.start} end={current.end} nodes={course.nodes_text(state, reservation)}"
    if reservation.standing:
        text += f" count={reservation.count}" + (f" index={reservation.index}" if changed else "")
    accounting.record(state, "Y", reservation.id, f"requestor=Scheduler@{state.name} {text}")


def deny(state: State, reservation: Reservation, reason: str) -> None:
    course.log(state, reservation, "Reservation denied")
    course.log(state, reservation, f"It was refused because {reason}")
    mail.about_reservation(state, reservation, mail.CONFIRM, "DENIED", reason)
    course.remove(state, reservation, "K", f"Scheduler@{state.name}")


def expire(state: State, reservation_id: str) -> None:
    """`pbs_rsub -I -N` gives up on a reservation that is not confirmed in time."""
    reservation = state.reservations.get(reservation_id)
    if reservation and not reservation.confirmed and (patience := int(reservation.attrs.get("interactive", 0))) < 0:
        if (deadline := reservation.ctime - patience + 2) > state.now:
            state.wake_at(deadline, "unconfirmed", reservation.id)
        else:
            give_up(state, reservation)


def give_up(state: State, reservation: Reservation) -> None:
    course.log(state, reservation, "delete, wait period expired")
    course.remove(state, reservation, "K", f"Server@{state.name}")
