"""The OpenAPI description, made from the table of operations."""

from typing import Any

import msgspec

from qyard import __version__
from qyard.gateway.web.calls import Operation
from qyard.gateway.web.schemas import Booked, Error

Json = dict[str, Any]


def describe(operations: list[Operation]) -> Json:
    components: Json = {}
    paths: dict[str, Json] = {}
    for operation in operations:
        paths.setdefault(operation.path, {})[operation.method.lower()] = _operation(operation, components)
    token = {"type": "http", "scheme": "bearer", "description": "From `qyard token`."}
    return {
        "openapi": "3.1.0",
        "info": {"title": "qyard", "version": __version__},
        "security": [{"token": []}],
        "paths": paths,
        "components": {"schemas": components, "securitySchemes": {"token": token}},
    }


def _operation(operation: Operation, components: Json) -> Json:
    done = {"description": "Done"} | _content(operation.answer, components)
    responses = {str(operation.status): done, "default": {"description": "Refused"} | _content(Error, components)}
    if operation.answer is Booked:
        responses["202"] = done | {"description": "The scheduler has not answered yet"}
    described: Json = {
        "operationId": operation.name,
        "summary": operation.summary,
        "parameters": _parameters(operation),
        "responses": responses,
    }
    if operation.body:
        described["requestBody"] = {"required": True} | _content(operation.body, components)
    return described


def _parameters(operation: Operation) -> list[Json]:
    fields = msgspec.json.schema(operation.query)["$defs"][operation.query.__name__]["properties"]
    parameters = [
        {"name": name, "in": "query", "description": schema.pop("description"), "schema": schema}
        for name, schema in fields.items()
    ]
    if "{id}" in operation.path:
        parameters.insert(0, {"name": "id", "in": "path", "required": True, "schema": {"type": "string"}})
    return parameters


def _content(shape: object, components: Json) -> Json:
    if shape is None:
        return {}
    if isinstance(shape, str):
        return {"content": {shape: {"schema": {"type": "string"}}}}
    (schema,), named = msgspec.json.schema_components(
        [shape], ref_template="#/components/schemas/{name}", schema_hook=lambda _: {"description": "Any value."}
    )
    components |= named
    return {"content": {"application/json": {"schema": schema}}}
