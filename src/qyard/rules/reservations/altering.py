"""pbs_ralter. A change waits beside the reservation until it is confirmed, so a denial has nothing to undo."""

from collections import Counter

from qyard.model import errors
from qyard.model.ask import Ask, Chunk
from qyard.model.attributes.jobs import RESERVATION
from qyard.model.attributes.table import AT_SUBMISSION
from qyard.model.errors import PbsError
from qyard.model.request import MANAGER, Request
from qyard.model.reservation import Change, Occurrence, Reservation
from qyard.model.shared import share
from qyard.model.state import State
from qyard.rules import access, asking
from qyard.rules.reservations import booking, course, times


def alter(state: State, request: Request) -> tuple[Reservation, int, bool]:
    """Returns the reservation, how many seconds the caller would wait, and whether the scheduler has yet to answer."""
    caller, force = request.caller, "force" in request.options
    if len(request.targets) != 1:
        raise PbsError(errors.IVALREQ, "name one reservation")
    reservation = course.need(state, request.targets[0])
    access.require_owner(caller, reservation.owner, MANAGER)
    if force:
        access.require_rank(caller, MANAGER)
    texts = _texts(state, request, reservation)
    patience = int(texts.pop("interactive", 0))
    if patience < 0:
        raise PbsError(errors.BADATVAL, "the time to wait must be positive", attribute="interactive")
    start, end, duration = times.take(texts)
    select = texts.pop(asking.SELECT, None)
    if other := next((key for key in texts if "." in key), None):
        raise PbsError(errors.IVALREQ, f"{other} cannot be changed: only the select and the times can")
    if (start, end, duration, select) == (None, None, None, None):
        course.log(state, reservation, "Attempting to modify reservation")
        _set_attrs(reservation, texts)
        course.save(state, reservation)
        return reservation, patience, False

    if reservation.change:
        raise PbsError(errors.BADSTATE, "an earlier change to it has yet to be decided")
    if reservation.asap and not reservation.confirmed:
        raise PbsError(errors.BADSTATE, "the scheduler has yet to choose its time")
    if select and (force or reservation.maintenance):
        raise PbsError(errors.NOSUP, "a new select cannot be forced, nor given to a maintenance reservation")
    ask = _smaller(state, reservation, select) if select else reservation.ask
    change = Change(*_new_times(reservation.current, start, end, duration), ask, texts)
    _check_times(state, reservation, change)
    asked = [("start", change.start, start), ("end", change.end, end)]
    shown = [f" {n}={new}" for n, new, given in asked if given is not None or new != getattr(reservation.current, n)]
    shown += [f" select={ask['select']}"] if select else []
    course.log(state, reservation, "Attempting to modify reservation" + "".join(shown))
    reservation.change = change
    if force or reservation.maintenance or not reservation.confirmed:
        first = Occurrence(change.start, change.end, reservation.current.placement)
        confirm(state, reservation, [first, *reservation.occurrences[1:]])
    else:
        course.save(state, reservation)
    return reservation, patience, bool(reservation.change) or not reservation.confirmed


def _texts(state: State, request: Request, reservation: Reservation) -> dict[str, str]:
    """The attributes that the request touches. One that it unsets is empty."""
    texts = reservation.attrs.copy()
    touched = RESERVATION.apply(texts, request.changes, request.caller.rank, state.catalog)
    touched += RESERVATION.apply(texts, request.edits, MANAGER, state.catalog)
    for key in touched:
        if RESERVATION[key.partition(".")[0]].changeable == AT_SUBMISSION:
            raise PbsError(errors.ATTRRO, f"{key} can be given only at submission", attribute=key)
    return {key: texts.get(key, "") for key in touched if key in texts or key in reservation.attrs}


def _set_attrs(reservation: Reservation, texts: dict[str, str]) -> None:
    reservation.attrs = {name: text for name, text in (reservation.attrs | texts).items() if text}


def _new_times(current: Occurrence, start: int | None, end: int | None, duration: int | None) -> tuple[int, int]:
    """What is not given stays as it is. A duration alone keeps the start."""
    if start is None and (duration is None or end is None):
        start = current.start
    if end is None and duration is None:
        end = current.end
    return times.span(start, end, duration)


def _check_times(state: State, reservation: Reservation, change: Change) -> None:
    if change.start != reservation.current.start:
        if _occupied(state, reservation):
            raise PbsError(errors.RESV_NOT_EMPTY, "it is running and has jobs, so only its end can change")
        times.require_future(state.now, "start", change.start)
    times.require_future(state.now + 1, "end", change.end)
    if len(reservation.occurrences) > 1 and change.end > reservation.occurrences[1].start:
        course.log(state, reservation, "The requested time(s) would interfere with a later occurrence")
        raise PbsError(errors.STDG_RESV_OCCR_CONFLICT, "an occurrence must end before the next one starts")


def _occupied(state: State, reservation: Reservation) -> bool:
    return reservation.running and bool(state.queues[reservation.queue].jobs)


def _smaller(state: State, reservation: Reservation, select: str) -> Ask:
    old = reservation.ask
    job_wide = {
        n: t for n, t in old.resource_list.items() if not state.catalog[n].in_chunk and n not in ("nodes", "nodect")
    }
    new = asking.build(state, None, share(job_wide | {"select": select}))
    if _chunk_counts(new) - _chunk_counts(old):
        raise PbsError(errors.SELECT_NOT_SUBSET, f"its chunks are {old['schedselect']}, and some can only be dropped")
    return new


def _chunk_counts(ask: Ask) -> Counter[Chunk]:
    counts: Counter[Chunk] = Counter()
    for chunk in ask.chunks:
        counts[chunk.kind] += chunk.count
    return counts


def confirm(state: State, reservation: Reservation, occurrences: list[Occurrence]) -> None:
    """Time has passed since the request, so what depends on it is checked again."""
    change = reservation.change
    assert change
    if change.end <= state.now:
        deny(state, reservation, "the new end has passed")
        return
    if change.start != reservation.current.start and _occupied(state, reservation):
        deny(state, reservation, "it has begun meanwhile and has jobs")
        return
    if change.ask.chunks != reservation.ask.chunks and len(occurrences) > 1:
        reservation.later_ask = reservation.later_ask or reservation.ask
    _set_attrs(reservation, change.attrs)
    reservation.ask, reservation.occurrences, reservation.change = change.ask, occurrences, None
    reservation.running &= change.start <= state.now
    course.save(state, reservation)
    state.wake_at(state.now, "degraded", reservation.id)
    if reservation.confirmed:
        course.log(state, reservation, "Reservation alter confirmed")
        booking.announce(state, reservation, changed=True)


def deny(state: State, reservation: Reservation, reason: str) -> None:
    course.drop_change(state, reservation, reason)
    state.save("reservation", reservation.id, reservation)
    state.news.reservations.add(reservation.id)
