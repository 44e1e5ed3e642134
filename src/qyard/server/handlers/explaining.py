"""Requests that the scheduler helps to answer: `qyard why` and pbsfs."""

import asyncio
import time

import msgspec

from qyard.home import SCHED_PRIV
from qyard.model.request import Request
from qyard.rules import why
from qyard.rules.cluster import fairshare
from qyard.sched.config import read_policy
from qyard.server.core import Server
from qyard.server.handlers.common import Handler
from qyard.server.policy_files import read_files
from qyard.server.reply import Reply

# How long a question waits for a pass to end. After that it is answered from what has been weighed so far.
_PATIENCE = 1.0


async def explain(server: Server, request: Request, reply: Reply) -> list[str]:
    deadline = time.monotonic() + _PATIENCE
    while server.state.server.flag("scheduling") and server.scheduling.scheduler.due() and time.monotonic() < deadline:
        await asyncio.sleep(0.005)
        server.begin_turn()
    return [msgspec.json.encode(why.explain(server.state, request, server.scheduling.scheduler)).decode()]


async def shares(server: Server, request: Request, reply: Reply) -> list[str]:
    """As in PBS, the tree is the one in the file, so usage can be set before the scheduler is told to read it."""
    policy, _ = read_policy(read_files(server.home.path(SCHED_PRIV)))
    return fairshare.perform(server.state, request, policy)


HANDLERS: dict[str, Handler] = {"why": explain, "fairshare": shares}
