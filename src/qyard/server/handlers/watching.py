"""The request `watch`: news of changes, for as long as the client stays."""

import asyncio
from collections.abc import Container, Iterator
from typing import NoReturn

from qyard.model import errors, indices, values
from qyard.model.errors import PbsError
from qyard.model.job import OVER, Job
from qyard.model.request import Request
from qyard.model.state import State
from qyard.rules import access
from qyard.rules.jobs import ids
from qyard.server.core import Server
from qyard.server.feed import KINDS, Changes, Watcher
from qyard.server.handlers.common import Handler
from qyard.server.reply import Reply

# After a note, changes gather for this long. So a busy server sends few notes, and a quiet one sends at once.
_PAUSE_SECONDS = 0.1
_CHANGES_PER_NOTE = 2000
_JOBS_PER_TURN = 300
Event = list[str]


async def watch(server: Server, request: Request, reply: Reply) -> list[str]:
    if request.targets:
        await _watch_jobs(server, request, reply)
    else:
        await _watch_all(server, Watcher(request.caller, _kinds(request)), reply)
    return []


def _kinds(request: Request) -> set[str]:
    kinds = set(values.parse_words(request.options.get("kinds", ""))) or set(KINDS)
    if unknown := kinds.difference(KINDS):
        raise PbsError(errors.BADATVAL, f"{min(unknown)[:80]!r} is not one of {', '.join(KINDS)}")
    return kinds


async def _watch_all(server: Server, watcher: Watcher, reply: Reply) -> NoReturn:
    state = server.state
    with server.feed.watching(watcher):
        reply.send(["note"])
        while True:
            if (changes := await _next(server, watcher)) is None:
                reply.send(["note", "lost", "", *_no_job("")])
            entries = list((changes or {}).items())
            for start in range(0, len(entries), _CHANGES_PER_NOTE):
                some = entries[start : start + _CHANGES_PER_NOTE]
                _send(reply, [_job_event(job) if job else _event(state, *key) for key, job in some])
                await reply.breathe()
            await reply.breathe()
            await asyncio.sleep(_PAUSE_SECONDS)


async def _watch_jobs(server: Server, request: Request, reply: Reply) -> None:
    """Tells how each stands, and goes on until all are over."""
    state = server.state
    jobs: dict[str, Job] = {}
    told: dict[str, Event] = {}
    numbers: set[int] = set()
    with server.feed.watching(watcher := Watcher(request.caller, {"job"}, numbers)):
        for count, job in enumerate(_named(state, request), 1):
            jobs[job.id] = job
            numbers.add(job.number)
            if not count % _JOBS_PER_TURN:
                await reply.breathe()
        while True:
            news = {job.id: event for job in jobs.values() if (event := _job_event(job)) != told.get(job.id)}
            _send(reply, list(news.values()))
            told |= news
            if not (jobs := {job.id: job for job in jobs.values() if job.state not in OVER}):
                return
            await reply.breathe()
            await asyncio.sleep(_PAUSE_SECONDS * max(1, len(jobs) / _CHANGES_PER_NOTE))
            changes = await _next(server, watcher)
            jobs = {job.id: _latest(state, job, changes) for job in jobs.values()}


def _named(state: State, request: Request) -> Iterator[Job]:
    for target in (ids.full(state, typed) for typed in request.targets):
        try:
            for job in ids.find_all(state, target):
                access.require_sight(state, request.caller, job.owner)
                yield job
        except PbsError as error:
            raise PbsError(error.code, error.hint, message=f"{error.message.rstrip()} {target[:200]}") from None


def _latest(state: State, job: Job, changes: Changes | None) -> Job:
    if changes is None:
        return ids.find(state, job.id)
    if changed := changes.get(("job", job.id)):
        return changed
    # A subjob that is deleted before it starts is heard of only through its array.
    if job.index is None or not (parent := changes.get(("job", job.array_id))) or not parent.array:
        return job
    return job if indices.contains(parent.array.waiting, job.index) else ids.subjob(state, parent, job.index)


async def _next(server: Server, watcher: Watcher) -> Changes | None:
    await watcher.wait()
    server.begin_turn()
    # The caller may have been shut out or demoted meanwhile.
    caller = watcher.caller
    watcher.caller = access.identify(server.state, caller.user, caller.host, caller.root)
    return watcher.take()


def _send(reply: Reply, events: list[Event]) -> None:
    if events:
        reply.send(["note", *(field for event in events for field in event)])


def _job_event(job: Job) -> Event:
    over = job.state in OVER
    status = str(job.exit_status) if over and job.exit_status is not None else ""
    progress = f"{job.array.ended}/{job.array.size}" if job.array else ""
    launched = "1" if job.run and job.run.session is not None else ""
    return ["job", job.id, job.state, status, progress, job.comment if over and job.deleted else "", launched]


def _event(state: State, kind: str, name: str) -> Event:
    kept: dict[str, Container[str]] = {"node": state.vnodes, "queue": state.queues, "resv": state.reservations}
    return [kind, name, *_no_job("changed" if name in kept.get(kind, [name]) else "gone")]


def _no_job(standing: str) -> list[str]:
    return [standing, "", "", "", ""]


HANDLERS: dict[str, Handler] = {"watch": watch}
