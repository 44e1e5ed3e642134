"""Requests about jobs."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import partial

from qyard.model import errors
from qyard.model.errors import PbsError
from qyard.model.job import OVER, SUSPENDED, Job
from qyard.model.placement import Placement
from qyard.model.request import OPERATOR, Request
from qyard.model.state import State
from qyard.rules import access, proposals
from qyard.rules.jobs import altering, deleting, holds, ids, qrun, refusing, routing, signalling, starting, submitting
from qyard.server.core import Server
from qyard.server.handlers import hooks
from qyard.server.handlers.common import Handler, Slices
from qyard.server.reply import Reply, failure
from qyard.store.texts import PIECE_BYTES

JobRule = Callable[[State, Request, Job], None]
_MOM_PATIENCE = 120
_TARGETS_PER_TURN = 1000


async def submit(server: Server, request: Request, reply: Reply) -> list[str]:
    promised = submitting.take_promise(server.state, request)
    with _answerable(server, request, promised):
        if "queuejob" in server.state.hooked and not submitting.screen(server.state, request):
            request = await hooks.queuejob(server, request)
        if "script_follows" in request.options:
            job_id = await _submit_in_two(server, request, reply)
        else:
            if len(request.data) > PIECE_BYTES:
                await _store_script(server, request, reply)
            job_id = submitting.submit(server.state, request, promised)
    if "block" not in request.options:
        return [job_id]
    reply.send(["note", job_id])
    return await _outcome(server, request, job_id)


async def _submit_in_two(server: Server, request: Request, reply: Reply) -> str:
    """The batch protocol names a job before its script is sent."""
    draft = submitting.promise(server.state, request)
    request.options.pop("defaults", None)  # They are settled, and may change before the script is here.
    reply.send(["ok", draft.id, str(draft.number)])
    with _answerable(server, request, draft.number):
        try:
            fields, request.data = await reply.receive()
            server.begin_turn()
            if fields[0] != "script":
                raise PbsError(errors.PROTOCOL, "the job's script must come next")
            if len(request.data) > PIECE_BYTES:
                await _store_script(server, request, reply)
        except asyncio.CancelledError:
            # A gateway that has only lost its way to the server comes back with the script.
            if not (reply.cut_off or server.ended.done()):
                server.begin_turn()
                refusing.keep_as_finished(server.state, request, draft.number, "its script never arrived whole")
            raise
        return submitting.submit(server.state, request, draft.number)


async def _store_script(server: Server, request: Request, reply: Reply) -> None:
    """A long script is committed a piece in each turn, ahead of its job. One that would be refused takes no room."""
    if submitting.screen(server.state, request):
        return
    submitting.check(server.state, request)
    digests = []
    for digest in server.store.texts.keep_in_pieces(request.data):
        digests.append(digest)
        await reply.give_way()
    request.stored = " ".join(digests)


@contextmanager
def _answerable(server: Server, request: Request, promised: int | None) -> Iterator[None]:
    """A refusal in here is recorded under the number that was promised, if one was."""
    try:
        yield
    except PbsError as error:
        if promised is not None:
            server.begin_turn()
            cause = f"{error.message}{error.hint and ': '}{error.hint}"
            refusing.keep_as_finished(server.state, request, promised, cause)
        raise


async def renew_promise(server: Server, request: Request, reply: Reply) -> list[str]:
    submitting.renew_promise(server.state, request)
    return []


async def wait(server: Server, request: Request, reply: Reply) -> list[str]:
    return await _outcome(server, request, "".join(request.targets[:1]))


async def _outcome(server: Server, request: Request, target: str) -> list[str]:
    job = ids.find(server.state, target)
    access.require_sight(server.state, request.caller, job.owner)
    if job.state not in OVER:
        # A subjob that never starts, as its whole array is deleted, is heard of only through the array.
        over = (await server.job_ends.next(job.id, job.array_id)).job
        job = over if over.id == job.id else ids.subjob(server.state, over, job.index or 0)
    return ["" if job.exit_status is None else str(job.exit_status), job.comment if job.deleted else ""]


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
    "submit": submit,
    "renew_promise": renew_promise,
    "wait": wait,
    "delete": delete,
    "hold": each_job(holds.hold),
    "release": each_job(holds.release),
    "alter": through_hooks("modifyjob", hooks.modifyjob, altering.alter),
    "move": through_hooks("movejob", hooks.movejob, routing.move),
    "rerun": each_job(deleting.rerun),
    "signal": through_mom(signalling.signal),
    "message": through_mom(signalling.message),
    "order": order,
    "run": run,
}
