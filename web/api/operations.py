"""Declare an API route by its types: `query` and `body` arguments, path parts and the reply."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import parse_qsl

import msgspec
from flask import Blueprint, Response, request

from common.errors import InvalidError
from web.context import require_admin

T = TypeVar("T")
View = TypeVar("View", bound=Callable[..., Any])

blueprint = Blueprint("api", __name__)


@dataclass(frozen=True)
class Operation:
    method: str
    path: str  # As OpenAPI writes it: /api/pages/{id}
    admin: bool
    name: str
    summary: str
    types: dict[str, Any]


OPERATIONS: list[Operation] = []


def operation(method: str, path: str, *, admin: bool) -> Callable[[View], View]:
    def register(view: View) -> View:
        types = inspect.get_annotations(view)

        def handle(**arguments: Any) -> Response:
            if admin:
                require_admin()
            if "query" in types:
                arguments["query"] = parse_query(request.environ["QUERY_STRING"], types["query"])
            if "body" in types:
                arguments["body"] = _parse_body(types["body"])
            reply = view(**arguments)
            return reply if isinstance(reply, Response) else json_response(reply)

        rule = re.sub(r"{(\w+)}", r"<\1>", path)
        blueprint.add_url_rule(rule, view.__name__, handle, methods=[method])
        OPERATIONS.append(Operation(method, path, admin, view.__name__, view.__doc__ or "", types))
        return view

    return register


def json_response(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, mimetype="application/json")


def parse_query(query_string: str, kind: type[T]) -> T:
    return convert(dict(parse_qsl(query_string)), kind)


def convert(texts: object, kind: type[T]) -> T:
    """Read values that arrived as text, from a URL or a form."""
    try:
        return msgspec.convert(texts, kind, strict=False)
    except msgspec.ValidationError as error:
        raise InvalidError(_plainly(error)) from error


def read_body() -> bytes:
    data = request.get_data(cache=False)
    # Werkzeug cuts a chunked body short at the limit, and objects only when asked for more.
    if request.content_length is None:
        request.stream.read(1)
    return data


def _parse_body(kind: type[T]) -> T:
    data = read_body().removeprefix(b"\xef\xbb\xbf")
    try:
        return msgspec.json.decode(data or b"{}", type=kind)
    except msgspec.ValidationError as error:
        raise InvalidError(_plainly(error)) from error
    except (ValueError, RecursionError) as error:
        raise InvalidError(f"The body must be JSON in UTF-8: {error}.") from error


def _plainly(error: msgspec.ValidationError) -> str:
    problem, _, place = str(error).partition(" - at ")
    name = place.replace("$.", "") or "request"
    return f"Bad {name}: {problem[0].lower()}{problem[1:200]}."
