"""Requests on their way through hooks. Each gives what its rule is to be called with, or raises the hook's refusal."""

from msgspec.structs import replace

from qyard.hooks.events import Verdict
from qyard.model.job import Job
from qyard.model.request import Request
from qyard.rules.hook_edits import changes_of
from qyard.server import hook_events
from qyard.server.core import Server
from qyard.server.hooks import accepted


def _edited(request: Request, verdict: Verdict, member: str) -> Request:
    edits = accepted(verdict).edits_of(member)
    options = request.options | {"queue": edits.pop("queue")} if "queue" in edits else request.options
    return replace(request, options=options, edits=changes_of(edits))


async def queuejob(server: Server, request: Request) -> Request:
    return _edited(request, await server.hooks.ask(hook_events.queuejob(server.state, request)), "job")


async def modifyjob(server: Server, request: Request, job: Job) -> Request:
    verdict = await server.hooks.ask_about(lambda: hook_events.modifyjob(server.state, request, job.id))
    return _edited(request, verdict, "job")


async def movejob(server: Server, request: Request, job: Job) -> Request:
    verdict = await server.hooks.ask_about(lambda: hook_events.movejob(server.state, request, job.id))
    return _edited(request, verdict, "job")


async def resvsub(server: Server, request: Request) -> Request:
    return _edited(request, await server.hooks.ask(hook_events.resvsub(server.state, request)), "resv")


async def modifyresv(server: Server, request: Request) -> Request:
    return _edited(request, await server.hooks.ask_about(lambda: hook_events.modifyresv(server.state, request)), "resv")
