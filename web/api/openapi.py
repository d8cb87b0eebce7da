"""The OpenAPI description, made from the types that the routes themselves use."""

import re
from functools import cache
from importlib.metadata import version
from typing import Any

import msgspec
from flask import Response, request

from common.messages.api import Results
from web.api.operations import OPERATIONS, Operation, blueprint, json_response
from web.api.search import SearchQuery

Json = dict[str, Any]

_REFERENCE = "#/components/schemas/{name}"
# The gate serves this one, so no route declares it.
_SEARCH = Operation(
    "GET", "/api/search", False, "search", "Search.", {"query": SearchQuery, "return": Results}
)
_ERRORS = {
    "400": "The request is wrong, and the message says how.",
    "401": "A token is needed, and it is missing or wrong.",
    "403": "The token may not do this.",
    "404": "There is no such page, source or shard.",
    "409": "The cluster's present state rules this out.",
    "413": "The body is too large.",
    "429": "Too many requests or wrong tokens. Wait as `Retry-After` says.",
    "431": "The URL and headers are too large.",
    "503": "A node is out of reach. The same request may work later.",
}


class Error(msgspec.Struct):
    error: str


@blueprint.get("/api/openapi.json")
def openapi() -> Response:
    return json_response({**_description(), "servers": [{"url": request.script_root or "/"}]})


@cache
def _description() -> Json:
    schemas: Json = {}

    def schema(kind: Any) -> Json:
        (found,), parts = msgspec.json.schema_components([kind], ref_template=_REFERENCE)
        schemas.update(_without_tuples(parts))
        return found

    def content(kind: Any) -> Json:
        return {"content": {"application/json": {"schema": schema(kind)}}}

    def describe(operation: Operation) -> Json:
        types = operation.types
        parameters = [
            {"name": name, "in": "path", "required": True, "schema": schema(types[name])}
            for name in re.findall(r"{(\w+)}", operation.path)
        ]
        if "query" in types:
            schema(types["query"])
            query = schemas.pop(types["query"].__name__)
            parameters += [
                {"name": name, "in": "query", "required": name in query["required"], "schema": kind}
                for name, kind in query["properties"].items()
            ]
        described = {
            "operationId": operation.name,
            "summary": operation.summary,
            "tags": ["admin" if operation.admin else "search"],
            "security": [{"token": []}] if operation.admin else [{}, {"token": []}],
            "parameters": parameters,
            "responses": {
                "200": {"description": "Done.", **content(types["return"])},
                **{status: {"$ref": f"#/components/responses/{status}"} for status in _ERRORS},
            },
        }
        if "body" in types:
            needed = any(field.required for field in msgspec.structs.fields(types["body"]))
            described["requestBody"] = {"required": needed, **content(types["body"])}
        return described

    paths: dict[str, Json] = {}
    for operation in [_SEARCH, *OPERATIONS]:
        paths.setdefault(operation.path, {})[operation.method.lower()] = describe(operation)
    for name in ("Hit", "PageLink"):
        schemas[name]["properties"]["stored_copy"] = {
            "type": "string",
            "description": "Where to open a hit whose `url` is a `file:` URL.",
        }
    token = {"type": "http", "scheme": "bearer", "description": "The admin token or the read key."}
    errors = {status: {"description": text, **content(Error)} for status, text in _ERRORS.items()}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Shoal", "version": version("shoal-search")},
        "paths": paths,
        "components": {
            "schemas": schemas,
            "responses": errors,
            "securitySchemes": {"token": token},
        },
    }


def _without_tuples(schema: Any) -> Any:
    """Describe a pair as an array of two items, since many tools misread `prefixItems`."""
    if not isinstance(schema, dict):
        return schema
    plain = {key: _without_tuples(value) for key, value in schema.items()}
    if places := plain.pop("prefixItems", None):
        plain["items"] = {"type": sorted({place["type"] for place in places})}
    return plain
