"""Requests that change jobs."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from functools import partial

from qyard.model import errors
from qyard.model.errors import PbsError
from qyard.model.job import OVER, SUSPENDED, Job
from qyard.model.placement import Placement
from qyard.model.request import OPERATOR, Request
from qyard.model.state import State
from qyard.rules import access, proposals
from qyard.rules.jobs import altering, deleting, holds, ids, qrun, routing, signalling, starting
from qyard.server.core import Server
from qyard.server.handlers import hooks
from qyard.server.handlers.common import Handler, Slices
from qyard.server.reply import Reply, failure

JobRule = Callable[[State, Request, Job], None]
_MOM_PATIENCE = 120
_TARGETS_PER_TURN = 1000


def each_job(rule: JobRule) -> Handler:
    async def handle(server: Server, request: Request, reply: Reply) -> list[str]:
        await for_each_job(server, request, reply, rule)
        return []

    return handle


async def delete(server: Server, request: Request, reply: Reply) -> list[str]:
    def find(state: State, target: str) -> Iterator[Job]:
        return deleting.one_by_one(state, request, target, server.job_ends.awaited)

    await for_each_job(server, request, reply, deleting.delete, find)
    return []


async def rerun(server: Server, request: Request, reply: Reply) -> list[str]:
    def find(state: State, target: str) -> Iterator[Job]:
        return deleting.to_rerun(state, request, target)

    await for_each_job(server, request, reply, deleting.rerun, find)
    return []


async def for_each_job(
    server: Server,
    request: Request,
    reply: Reply,
    rule: JobRule,
    find: Callable[[State, str], Iterator[Job]] = ids.find_all,
) -> None:
    state = server.state
    targets = [ids.full(state, target) for target in request.targets]
    were_live = state.jobs.keys() & targets if request.verb == "delete" else set()
    with Slices(server, reply) as slices:
        for target in targets:
            try:
                # A range goes on past a subjob that has ended, and so does a list past a job that fell with another.
                lenient = target in were_live or ids.is_range(target)
                for job in find(state, target):
                    if not (lenient and job.state in OVER and "history" not in request.options):
                        rule(state, request, job)
                    if slices.spent:
                        await slices.pause()
            except PbsError as error:
                if not (target in were_live and target not in state.jobs):
                    reply.send(failure(target, error))
                if slices.spent:
                    await slices.pause()


async def one_by_one(server: Server, request: Request, reply: Reply, step: Callable[[Job], Awaitable[None]]) -> None:
    """For work that waits for others, and so must not hold up the scheduler."""
    for number, target in enumerate(request.targets, 1):
        if not number % _TARGETS_PER_TURN:
            await reply.breathe()
        target = ids.full(server.state, target)
        try:
            for job in ids.find_all(server.state, target):
                if not (ids.is_range(target) and job.state in OVER):
                    await step(job)
        except PbsError as error:
            reply.send(failure(target, error))


def through_hooks(event: str, vet: Callable[[Server, Request, Job], Awaitable[Request]], rule: JobRule) -> Handler:
    async def handle(server: Server, request: Request, reply: Reply) -> list[str]:
        async def step(job: Job) -> None:
            rule(server.state, await vet(server, request, job), job)

        if event in server.state.hooked:
            await one_by_one(server, request, reply, step)
        else:
            await for_each_job(server, request, reply, rule)
        return []

    return handle


def through_mom(rule: Callable[[State, Request, Job, int], list[str]]) -> Handler:
    """For requests whose outcome only the MoM knows."""

    async def handle(server: Server, request: Request, reply: Reply) -> list[str]:
        await one_by_one(server, request, reply, lambda job: _errand(server, request, job, rule))
        return []

    return handle


async def _errand(
    server: Server, request: Request, job: Job, rule: Callable[[State, Request, Job, int], list[str]]
) -> None:
    ticket = next(server.moms.tickets)
    if not (hosts := rule(server.state, request, job, ticket)):
        return
    try:
        async with asyncio.timeout(_MOM_PATIENCE):
            done = await server.moms.outcome(ticket, hosts)
    except TimeoutError:
        raise PbsError(errors.NORELYMOM, "the MoM did not answer") from None
    finally:
        server.begin_turn()
    if done.code:
        if done.code != errors.NORELYMOM and request.options.get("signal") == "suspend" and job.state == SUSPENDED:
            signalling.ask_to_resume(server.state, job)
        raise PbsError(done.code, done.hint)


async def order(server: Server, request: Request, reply: Reply) -> list[str]:
    routing.reorder(server.state, request)
    return []


async def run(server: Server, request: Request, reply: Reply) -> list[str]:
    def start(job: Job, placement: Placement, revision: Job | None = None) -> None:
        started = starting.start(server.state, job, placement, str(request.caller), revision=revision)
        proposals.started(server.state, started)

    def rule(state: State, request: Request, job: Job) -> None:
        start(job, placement_for_qrun(server, request, job))

    async def vet_and_start(named: Job) -> None:
        start(*await server.hooks.vet_qrun(request.caller, named.id, partial(placement_for_qrun, server, request)))

    if "runjob" in server.state.hooked or server.hooks.placing.locked():
        access.require_rank(request.caller, OPERATOR)
        await one_by_one(server, request, reply, vet_and_start)
    else:
        await for_each_job(server, request, reply, rule)
    return []


def placement_for_qrun(server: Server, request: Request, job: Job) -> Placement:
    state = server.state
    qrun.check(state, request.caller, job)
    placement, names = qrun.read_vnodes(state, job, request.options.get("vnodes", ""))
    return placement or server.scheduling.scheduler.place(job, names or None)


HANDLERS: dict[str, Handler] = {
    "delete": delete,
    "hold": each_job(holds.hold),
    "release": each_job(holds.release),
    "alter": through_hooks("modifyjob", hooks.modifyjob, altering.alter),
    "move": through_hooks("movejob", hooks.movejob, routing.move),
    "rerun": rerun,
    "signal": through_mom(signalling.signal),
    "message": through_mom(signalling.message),
    "order": order,
    "run": run,
}
