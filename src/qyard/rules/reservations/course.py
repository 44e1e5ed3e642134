"""A confirmed reservation's course: its occurrences start and end, and in the end it is removed with its queue."""

from msgspec.structs import replace

from qyard.model import errors, values
from qyard.model.ask import Ask
from qyard.model.effects import RESERVATION, Decided, Over
from qyard.model.errors import PbsError
from qyard.model.job import ON_NODES
from qyard.model.placement import exec_vnode
from qyard.model.request import Request
from qyard.model.reservation import Reservation
from qyard.model.state import State
from qyard.rules import access, accounting, mail
from qyard.rules.cluster import queues
from qyard.rules.jobs import deleting, ids

_ACCESS = {"Authorized_Users": "user", "Authorized_Groups": "group", "Authorized_Hosts": "host"}


def full_id(state: State, text: str) -> str:
    name, _, via = text.partition("@")
    short, _, server = name.partition(".")
    return f"{short.upper()}.{state.name}" if ids.is_here(state, server) and ids.is_here(state, via) else text


def need(state: State, text: str) -> Reservation:
    if (reservation := state.reservations.get(full_id(state, text))) is None:
        raise PbsError(errors.UNKRESVID)
    return reservation


def log(state: State, reservation: Reservation, text: str) -> None:
    state.log(RESERVATION, "Resv", reservation.id, text)


def nodes_text(state: State, reservation: Reservation) -> str:
    return exec_vnode(reservation.current.placement, state.catalog)


def lasting(state: State, ask: Ask, seconds: int) -> Ask:
    return state.asks.of(ask | {"walltime": values.duration_text(seconds)})


def save(state: State, reservation: Reservation) -> None:
    """Call this after any change. The reservation's queue and walltime follow from the rest."""
    reservation.mtime = int(state.now)
    reservation.ask = lasting(state, reservation.ask, reservation.current.end - reservation.current.start)
    state.reservations[reservation.id] = reservation
    state.save("reservation", reservation.id, reservation)
    state.news.reservations.add(reservation.id)
    state.wake_at(state.now, "reservation", reservation.id)
    _update_queue(state, reservation)


def _update_queue(state: State, reservation: Reservation) -> None:
    old = queue.settings.own if (queue := state.queues.get(reservation.queue)) else {}
    derived = ("acl_", "resources_max.", "resources_available.")
    texts = {key: text for key, text in old.items() if not key.startswith(derived)}
    texts |= {"queue_type": "Execution", "enabled": str(reservation.confirmed), "started": str(reservation.running)}
    for name, whom in _ACCESS.items():
        if name in reservation.attrs:
            texts |= {f"acl_{whom}_enable": "True", f"acl_{whom}s": reservation.attrs[name]}
    for name in reservation.ask.at_server:
        if name != "nodect":
            texts[f"resources_max.{name}"] = texts[f"resources_available.{name}"] = reservation.ask[name]
    if texts != old:
        queues.put(state, reservation.queue, texts, reservation.id)


def advance(state: State, reservation_id: str) -> None:
    """Bring a reservation up to the present, however long the server was away."""
    reservation = state.reservations.get(reservation_id)
    if reservation is None:
        name = reservation_id.partition(".")[0]
        if name in state.queues and not state.queues[name].jobs:
            queues.remove(state, name)
    elif reservation.current.end <= state.now and (reservation.confirmed or not reservation.asap):
        _end_occurrence(state, reservation)
    else:
        if reservation.confirmed and not reservation.running and reservation.current.start <= state.now:
            _begin(state, reservation)
        coming = [when for when in (reservation.current.start, reservation.current.end) if when > state.now]
        if coming:
            state.wake_at(coming[0], "reservation", reservation.id)
        _check_idle(state, reservation)


def _begin(state: State, reservation: Reservation) -> None:
    reservation.running, reservation.idle_since = True, 0
    save(state, reservation)
    attrs, current = reservation.attrs, reservation.current
    account = f' account="{accounting.word(attrs["Account_Name"])}"' if "Account_Name" in attrs else ""
    lists = "".join(f" {name}={accounting.word(attrs[name])}" for name in _ACCESS if name in attrs)
    text = (
        f"owner={reservation.owner}@{reservation.host} name={attrs.get('Reserve_Name', 'NULL')}{account} "
        f"queue={reservation.queue} ctime={reservation.ctime} start={current.start} end={current.end} "
        f"duration={current.end - current.start} nodes={nodes_text(state, reservation)}{lists} "
        f"{accounting.resource_list(reservation.ask)}"
    )
    accounting.record(state, "B", reservation.id, text)
    log(state, reservation, "reservation period has started")
    mail.about_reservation(state, reservation, mail.BEGIN, "Reservation period starting")


def _check_idle(state: State, reservation: Reservation) -> None:
    if not reservation.running or "delete_idle_time" not in reservation.attrs:
        return
    since = 0 if state.queues[reservation.queue].jobs else reservation.idle_since or int(state.now)
    if since != reservation.idle_since:
        reservation.idle_since = since
        save(state, reservation)
    if since:
        deadline = since + values.parse_duration(reservation.attrs["delete_idle_time"])
        if deadline > state.now:
            state.wake_at(deadline, "reservation", reservation.id)
        else:
            log(state, reservation, "Deleting reservation after being idle")
            _end_occurrence(state, reservation)


def _end_occurrence(state: State, reservation: Reservation) -> None:
    """Running jobs end with the occurrence. Queued ones wait for the next, if there is one."""
    server = f"Server@{state.name}"
    if reservation.change:
        drop_change(state, reservation, "the occurrence ended first")
    if reservation.running:
        accounting.record(state, "F", reservation.id, "")
        log(state, reservation, "reservation period has ended")
        mail.about_reservation(state, reservation, mail.END, "Reservation terminated")
    later = [occurrence for occurrence in reservation.occurrences[1:] if occurrence.end > state.now]
    if not later:
        remove(state, reservation, "K", server)
        return
    _tell_hooks(state, reservation)
    for job in state.jobs_of(state.queues[reservation.queue].jobs):
        for one in state.jobs_of(state.subjobs.get(job.id, ())) if job.array else [job]:
            if one.state in ON_NODES:
                deleting.delete_for(state, one, server)
    reservation.index += len(reservation.occurrences) - len(later)
    reservation.occurrences, reservation.running = later, False
    reservation.ask, reservation.later_ask = reservation.later_ask or reservation.ask, None
    save(state, reservation)
    state.wake_at(state.now, "degraded", reservation.id)


def _tell_hooks(state: State, reservation: Reservation) -> None:
    if reservation.confirmed and "resv_end" in state.hooked:
        state.effects.append(Over(replace(reservation)))


def drop_change(state: State, reservation: Reservation, reason: str) -> None:
    reservation.change = None
    log(state, reservation, "Reservation alter denied")
    log(state, reservation, f"The change was refused because {reason}")
    state.effects.append(Decided(reservation.id, False))


def delete(state: State, request: Request, text: str) -> None:
    reservation, caller = need(state, text), request.caller
    access.require_owner(caller, reservation.owner)
    log(state, reservation, f"delete reservation request received from {caller}")
    if caller.user != reservation.owner:
        mail.about_reservation(state, reservation, mail.ABORT, f"Reservation deleted at request of {caller}")
    remove(state, reservation, "k" if caller.user == reservation.owner else "K", str(caller))


def remove(state: State, reservation: Reservation, letter: str, requestor: str) -> None:
    accounting.record(state, letter, reservation.id, f"requestor={accounting.word(requestor)}")
    if reservation.change or not reservation.confirmed:
        state.effects.append(Decided(reservation.id, False))
    _tell_hooks(state, reservation)
    del state.reservations[reservation.id]
    state.save("reservation", reservation.id, None)
    state.news.reservations.add(reservation.id)
    queue = state.queues[reservation.queue]
    queues.put(state, queue.name, queue.settings.own | {"enabled": "False", "started": "False"}, reservation.id)
    for job in state.jobs_of(queue.jobs):
        if job.id in state.jobs:
            deleting.delete_for(state, job, requestor)
    advance(state, reservation.id)
    state.wake_at(state.now, "degraded")
