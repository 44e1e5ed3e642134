"""Requests about the cluster as a whole: status, qmgr and qterm."""

from qyard import __version__
from qyard.model.errors import PbsError
from qyard.model.request import MANAGER, Request
from qyard.rules import access
from qyard.rules.cluster import hooks, manage, shutdown
from qyard.rules.views import status as views
from qyard.server.core import Server
from qyard.server.handlers.common import Handler, Slices
from qyard.server.reply import Reply, failure


async def status(server: Server, request: Request, reply: Reply) -> list[str]:
    scheduling = server.scheduling
    for number, page in enumerate(views.pages(server.state, request, scheduling.scheduler, scheduling.busy)):
        if not isinstance(page, str):
            reply.send(failure(*page))
        elif page:
            reply.send_rows(page)
        if number or len(page) > 10_000:
            await reply.breathe()
    return [server.state.name, __version__]


async def manage_objects(server: Server, request: Request, reply: Reply) -> list[str] | None:
    if (request.options.get("command"), request.options.get("kind")) == ("export", "hook"):
        reply.send(["ok"], hooks.export(server.state, request))
        return None
    with Slices(server, reply) as slices:
        for name in manage.targets(server.state, request):
            try:
                manage.manage(server.state, request, name)
            except PbsError as error:
                reply.send(failure(name, error))
            if slices.spent:
                await slices.pause()
    if request.options.get("kind") in ("node", "host"):
        server.scheduling.vnodes_changed()
    return []


async def reread(server: Server, request: Request, reply: Reply) -> list[str]:
    access.require_rank(request.caller, MANAGER)
    server.scheduling.reread()
    return []


async def shut_down(server: Server, request: Request, reply: Reply) -> list[str]:
    shutdown.prepare(server.state, request)
    server.stop()
    return []


HANDLERS: dict[str, Handler] = {"status": status, "manage": manage_objects, "reread": reread, "shutdown": shut_down}
