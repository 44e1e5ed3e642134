"""Requests about the tokens of `qyard web`."""

from qyard.daemon import tokens
from qyard.model import bounds, errors, values
from qyard.model.effects import SECURITY
from qyard.model.errors import PbsError
from qyard.model.request import MANAGER, Request
from qyard.rules import access
from qyard.server.core import Server
from qyard.server.handlers.common import Handler
from qyard.server.reply import Reply


async def issue(server: Server, request: Request, reply: Reply) -> list[str]:
    state, caller = server.state, request.caller
    try:
        seconds = values.parse_duration(request.options.get("lifetime", ""))
    except ValueError as error:
        raise PbsError(errors.BADATVAL, str(error)) from None
    if not 0 < seconds <= bounds.TOKEN_SECONDS:
        raise PbsError(errors.BADATVAL, f"a token lasts from a second to {bounds.TOKEN_SECONDS // 3600} hours")
    bearer = tokens.Bearer(caller.user, caller.host, int(state.now) + seconds)
    token = tokens.issue(server.home, bearer)
    state.log(SECURITY, "Svr", state.name, f"Token issued to {caller}, expires={bearer.expires}")
    return [token]


async def revoke(server: Server, request: Request, reply: Reply) -> list[str]:
    user = request.options.get("user") or request.caller.user
    access.require_owner(request.caller, user, MANAGER)
    tokens.revoke(server.home, user)
    server.state.log(SECURITY, "Svr", server.state.name, f"Tokens of {user} revoked by {request.caller}")
    return []


HANDLERS: dict[str, Handler] = {"token": issue, "revoke": revoke}
