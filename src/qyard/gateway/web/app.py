"""Routes HTTP requests: checks the token, then the input, and words whatever goes wrong as JSON."""

import logging
from functools import partial
from pathlib import Path

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from qyard.client.exceptions import typed_errors
from qyard.gateway.holdings import holding
from qyard.gateway.web import openapi, replies
from qyard.gateway.web.calls import Accepted, Call, Gateway, Operation, json_bytes
from qyard.gateway.web.operations import API, OPERATIONS
from qyard.model import bounds, errors
from qyard.model.errors import PbsError

_PAGE = Path(__file__).parent / "page"
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
# With trusted types required and none allowed, the browser refuses to parse any string as markup.
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
    "Server": "qyard",
}
_TOO_LARGE = f"a request's body may hold at most {bounds.WEB_BODY_BYTES >> 20} MiB"
_log = logging.getLogger("web")


def application(gateway: Gateway) -> web.Application:
    app = web.Application(middlewares=[_as_json], client_max_size=bounds.WEB_BODY_BYTES)
    app.on_response_prepare.append(_add_headers)
    for operation in OPERATIONS:
        app.router.add_route(operation.method, operation.path, partial(_handle, gateway, operation))
    description = json_bytes(openapi.describe(OPERATIONS))
    app.router.add_get(f"{API}/openapi.json", partial(_constant, description, "application/json"))
    for file in _PAGE.iterdir():
        if media_type := _MEDIA_TYPES.get(file.suffix):
            path = "/" + file.name.removesuffix("index.html")
            app.router.add_get(path, partial(_constant, file.read_bytes(), media_type))
    return app


async def _constant(body: bytes, media_type: str, request: web.Request) -> web.Response:
    return web.Response(body=body, content_type=media_type, charset="utf-8")


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


@web.middleware
async def _as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        with typed_errors():
            return await handler(request)
    except PbsError as error:
        return replies.refusal(error)
    except web.HTTPRequestEntityTooLarge as error:
        return replies.refusal(PbsError(errors.PROTOCOL, _TOO_LARGE), error.status)
    except web.HTTPException as error:
        response = replies.refusal(PbsError(errors.UNKREQ, f"{API}/openapi.json lists the requests"), error.status)
        response.headers.extend(("Allow", methods) for methods in error.headers.getall("Allow", ()))
        return response
    except ConnectionError:
        return web.Response(status=499)  # The client has gone.
    except Exception:
        _log.exception("%s %s failed", request.method, request.path[:200])
        return replies.refusal(PbsError(errors.INTERNAL, "the log of qyard web has the details"))


async def _handle(gateway: Gateway, operation: Operation, request: web.Request) -> web.StreamResponse:
    call = Call(gateway, request, await gateway.bearer(request))
    if request.method != "GET":
        caller = f"{call.bearer.user}@{call.bearer.host}"
        gateway.log(f"{request.method} {request.path[:200]} by {caller} from {request.remote}")
    most = bounds.WEB_BODY_BYTES
    with holding(call.bearer.user, min(request.content_length or most, most) * request.body_exists):
        result = await operation.perform(call, *await _inputs(operation, request))
    if isinstance(result, web.StreamResponse):
        return result
    return replies.answer(*result) if isinstance(result, Accepted) else replies.answer(operation.status, result)


async def _inputs(operation: Operation, request: web.Request) -> list[object]:
    if (size := request.content_length or 0) > bounds.WEB_BODY_BYTES:
        raise web.HTTPRequestEntityTooLarge(bounds.WEB_BODY_BYTES, size)
    given: dict[str, object] = {}
    for name, text in request.query.items():
        if name != "where" and name in given:
            raise PbsError(errors.IVALREQ, f"{name[:80]!r} is given twice")
        given[name] = text
    if "where" in given:
        given["where"] = request.query.getall("where")
    body = (await request.read()).removeprefix(b"\xef\xbb\xbf")
    if operation.body is None and body.strip() not in (b"", b"{}"):
        raise PbsError(errors.IVALREQ, "this request takes no body")
    where = "the query"
    try:
        query: object = msgspec.convert(given, operation.query, strict=False)
        where = "the body"
        return [query, msgspec.json.decode(body, type=operation.body)] if operation.body else [query]
    except (msgspec.DecodeError, UnicodeError) as error:
        raise PbsError(errors.IVALREQ, f"in {where}: {str(error)[:300]}") from None
