"""What every operation has to hand: its caller, and connections to the server in that caller's name."""

import asyncio
import json
import re
from collections import Counter, OrderedDict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from aiohttp import web

from qyard.client.connection import raise_refusal
from qyard.client.fields import columns, rows
from qyard.client.protocol import Change, Refusal
from qyard.daemon.logbook import Logbook
from qyard.gateway.upstream import Upstream
from qyard.gateway.web.schemas import Nothing
from qyard.home import Home
from qyard.model import errors
from qyard.model.effects import SYSTEM
from qyard.model.errors import PbsError

Perform = Callable[..., Awaitable[object]]
_AUTHORIZATION = re.compile(r"bearer +([!-~]{1,2000})", re.IGNORECASE)
_REQUESTS_PER_USER = 64
_IDLE_CONNECTIONS = 128


class Bearer(NamedTuple):
    """Whose a token is."""

    user: str
    host: str
    expires: int


class Gateway:
    def __init__(self, home: Home, logbook: Logbook) -> None:
        self.home = home
        self.logbook = logbook
        self.streams: Counter[str] = Counter()
        # Each with its caller's user and host. The longest unused comes first.
        self._idle: OrderedDict[Upstream, tuple[str, str]] = OrderedDict()
        self._turns: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    def log(self, text: str) -> None:
        self.logbook.write(SYSTEM, "Svr", self.home.server_name, text)
        self.logbook.flush()

    async def bearer(self, request: web.Request) -> Bearer:
        """The server is asked every time, so that a revocation counts at once. Raises PbsError."""
        if not (match := _AUTHORIZATION.fullmatch(request.headers.get("Authorization", ""))):
            raise PbsError(errors.BADCRED, "send `Authorization: Bearer TOKEN`, with a token from `qyard token`")
        async with self.upstream() as upstream:
            user, host, expires = (await upstream.request("bearer", [], {"token": match[1]})).values
        return Bearer(user, host, int(expires))

    @asynccontextmanager
    async def upstream(self, user: str = "", host: str = "") -> AsyncIterator[Upstream]:
        """One user's many requests wait for each other, and so cannot take all of the server's connections."""
        caller = user, host
        async with self._turns.setdefault(user, asyncio.Semaphore(_REQUESTS_PER_USER)):
            upstream = next((one for one, whose in reversed(self._idle.items()) if whose == caller), None)
            upstream = upstream or Upstream(self.home, *caller)
            self._idle.pop(upstream, None)
            try:
                yield upstream
            except BaseException:
                upstream.close()
                raise
            self._idle[upstream] = caller
            if len(self._idle) > _IDLE_CONNECTIONS:
                self._idle.popitem(last=False)[0].close()


class Call:
    """One HTTP request, whose token is good."""

    def __init__(self, gateway: Gateway, request: web.Request, bearer: Bearer) -> None:
        self.gateway = gateway
        self.request = request
        self.bearer = bearer
        self.id = request.match_info.get("id", "")

    async def ask(
        self,
        verb: str,
        targets: list[str],
        options: dict[str, str],
        changes: list[Change] | None = None,
        data: bytes = b"",
    ) -> list[str]:
        async with self.gateway.upstream(self.bearer.user, self.bearer.host) as upstream:
            reply = await upstream.request(verb, targets, options, changes, data)
        return reply.accepted()

    async def pages(
        self,
        kind: str,
        targets: list[str],
        options: dict[str, str],
        conditions: list[Change] | None = None,
        on_refusal: Callable[[Refusal], object] = raise_refusal,
    ) -> list[list[str]]:
        async with self.gateway.upstream(self.bearer.user, self.bearer.host) as upstream:
            return [page async for page in upstream.status(kind, targets, options, on_refusal, conditions)]

    async def table(self, kind: str, names: list[str]) -> list[list[str]]:
        """Every object's name and these attributes."""
        return list(rows(await self.pages(kind, [], columns(names)), len(names) + 1))


class Accepted(NamedTuple):
    """An answer with a status other than the operation's usual one."""

    status: int
    body: object


@dataclass(frozen=True)
class Operation:
    """Routing, checking and the OpenAPI description are all made from these.

    `perform` takes the Call, the query and, if there is a `body`, that. `answer` is a schema or a media type.
    """

    method: str
    path: str
    name: str
    summary: str
    perform: Perform
    query: type = Nothing
    body: Any = None
    answer: Any = None
    status: int = 200


def json_bytes(value: object) -> bytes:
    """Bytes that are not UTF-8 become U+FFFD, as in qstat's JSON."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return text.encode("utf-8", "surrogateescape").decode("utf-8", "replace").encode()
