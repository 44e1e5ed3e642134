"""Answers and errors as JSON."""

from aiohttp import web

from qyard.client import exceptions
from qyard.gateway.web.calls import json_bytes
from qyard.model import errors
from qyard.model.errors import PbsError

_STATUS_OF_CODE = {
    errors.BADCRED: 401,
    errors.BADHOST: 403,
    errors.QUEEXIST: 409,
    errors.NODEEXIST: 409,
    errors.JOBSCRIPTMAXSIZE: 413,
    errors.INTERNAL: 500,
    errors.SYSTEM: 503,
    errors.SVRDOWN: 503,
    errors.NORELYMOM: 503,
    errors.RESCUNAV: 429,
}
_STATUS_OF_CLASS: dict[type, int] = {
    exceptions.NotFound: 404,
    exceptions.NotAllowed: 403,
    exceptions.WrongState: 409,
    exceptions.Denied: 409,
}


def answer(status: int, body: object) -> web.Response:
    if body is None:
        return web.Response(status=status)
    return web.Response(status=status, body=json_bytes(body), content_type="application/json")


def error_body(error: PbsError) -> dict[str, object]:
    return {"code": error.code, "message": error.message.rstrip(), "hint": error.hint, "attribute": error.attribute}


def refusal(error: PbsError, status: int = 0) -> web.Response:
    status = status or _STATUS_OF_CLASS.get(type(error)) or _STATUS_OF_CODE.get(error.code, 400)
    response = answer(status, error_body(error))
    if status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response
