"""The server's news as server-sent events. A slow reader holds up only its own connection to the server."""

import asyncio
import time
from collections.abc import AsyncIterator

from aiohttp import web

from qyard.client.fields import rows
from qyard.client.watching import EVENT_FIELDS
from qyard.gateway.upstream import Upstream
from qyard.gateway.web.calls import Call, json_bytes
from qyard.gateway.web.replies import error_body
from qyard.gateway.web.schemas import Watched
from qyard.model import bounds, errors, values
from qyard.model.errors import PbsError

MEDIA_TYPE = "text/event-stream"
_HEARTBEAT_SECONDS = 15


async def stream(call: Call, query: Watched) -> web.StreamResponse:
    user, streams = call.bearer.user, call.gateway.streams
    if streams[user] >= bounds.WEB_STREAMS_PER_USER:
        raise PbsError(errors.RESCUNAV, f"a user may have {bounds.WEB_STREAMS_PER_USER} streams at once")
    kinds = ["resv" if kind == "reservation" else kind for kind in values.parse_words(query.kinds)]
    upstream = Upstream(call.gateway.home, user, call.bearer.host)
    streams[user] += 1
    try:
        notes = upstream.notes("watch", {"kinds": ",".join(kinds)})
        await anext(notes)
        response = web.StreamResponse(headers={"Content-Type": MEDIA_TYPE, "X-Accel-Buffering": "no"})
        await response.prepare(call.request)
        await response.write(_event("ready", {}))
        try:
            await _relay(call, notes, response)
        except PbsError as error:
            await response.write(_event("error", error_body(error)))
        return response
    finally:
        streams[user] -= 1
        upstream.close()


async def _relay(call: Call, notes: AsyncIterator[list[str]], response: web.StreamResponse) -> None:
    """Until the token is no longer good, or the server goes."""
    while True:
        coming = asyncio.ensure_future(anext(notes))
        try:
            while not coming.done():
                left = max(1, call.bearer.expires - time.time())
                await asyncio.wait([coming], timeout=min(_HEARTBEAT_SECONDS, left))
                await call.gateway.bearer(call.request)
                if not coming.done():
                    await response.write(b":\n\n")
        finally:
            if not coming.cancel():
                coming.exception()  # The token's fault may come first, and then this one is of no interest.
        await response.write(b"".join([_change(*event) for event in rows([coming.result()], EVENT_FIELDS)]))


def _change(kind: str, name: str, state: str, exit_status: str, progress: str, reason: str, launched: str) -> bytes:
    data: dict[str, object] = {"id": name, "state": state} if name else {}
    if exit_status:
        data["exit_status"] = int(exit_status)
    if progress:
        data["ended"], data["size"] = map(int, progress.split("/"))
    if launched and state == "R":
        data["launched"] = True
    if reason:
        data["reason"] = reason
    return _event("reservation" if kind == "resv" else kind, data)


def _event(kind: str, data: object) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (kind.encode(), json_bytes(data))
