"""Requests about reservations."""

import asyncio

from qyard.model.effects import Decided
from qyard.model.errors import PbsError
from qyard.model.request import Request
from qyard.rules.reservations import altering, booking, course
from qyard.server.core import Server
from qyard.server.handlers import hooks
from qyard.server.handlers.common import Handler, Slices
from qyard.server.reply import Reply, failure


async def submit(server: Server, request: Request, reply: Reply) -> list[str]:
    if "resvsub" in server.state.hooked:
        request = await hooks.resvsub(server, request)
    reservation = booking.submit(server.state, request)
    patience = int(reservation.attrs.get("interactive", 0))
    answer = "CONFIRMED" if reservation.confirmed else await _decision(server, reservation.id, abs(patience))
    if answer == "UNCONFIRMED" and patience < 0 and reservation.id in server.state.reservations:
        if reservation.confirmed:  # The time ran out while that was being committed.
            return [reservation.id, "CONFIRMED"]
        booking.give_up(server.state, reservation)
        answer = "delete, wait period expired"
    return [reservation.id, answer]


async def alter(server: Server, request: Request, reply: Reply) -> list[str]:
    if "modifyresv" in server.state.hooked:
        request = await hooks.modifyresv(server, request)
    reservation, patience, pending = altering.alter(server.state, request)
    if not patience:
        return [reservation.id, "ALTER REQUESTED"]
    return [reservation.id, await _decision(server, reservation.id, patience) if pending else "CONFIRMED"]


async def _decision(server: Server, reservation_id: str, patience: int) -> str:
    """Decisions that were made before this request, and have yet to be committed, are not its answer."""
    if not patience:
        return "UNCONFIRMED"
    earlier = sum(isinstance(e, Decided) and e.reservation == reservation_id for e in server.state.effects)
    try:
        async with asyncio.timeout(patience):
            decided = await server.decisions.next(reservation_id, skip=earlier)
    except TimeoutError:
        return "UNCONFIRMED"
    finally:
        server.begin_turn()
    return "CONFIRMED" if decided.confirmed else "DENIED"


async def delete(server: Server, request: Request, reply: Reply) -> list[str]:
    with Slices(server, reply) as slices:
        for target in request.targets:
            try:
                course.delete(server.state, request, target)
            except PbsError as error:
                reply.send(failure(course.full_id(server.state, target), error))
            if slices.spent:
                await slices.pause()
    return []


HANDLERS: dict[str, Handler] = {"resv_submit": submit, "resv_alter": alter, "resv_delete": delete}
