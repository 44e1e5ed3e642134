"""Requests about the tokens of `qyard web`."""

import os

from qyard.model.request import Request
from qyard.rules import tokens
from qyard.server.core import Server
from qyard.server.handlers.common import Handler
from qyard.server.reply import Reply


async def issue(server: Server, request: Request, reply: Reply) -> list[str]:
    return [tokens.issue(server.state, request, os.urandom(32))]


async def bearer(server: Server, request: Request, reply: Reply) -> list[str]:
    return tokens.check(server.state, request.options.get("token", ""))


async def revoke(server: Server, request: Request, reply: Reply) -> list[str]:
    if request.targets:
        tokens.revoke_hosts(server.state, request, os.urandom(32))
    else:
        tokens.revoke(server.state, request)
    return []


HANDLERS: dict[str, Handler] = {"token": issue, "bearer": bearer, "revoke": revoke}
