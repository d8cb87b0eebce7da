"""The Flask application: its routes, its security headers, and errors as JSON or as pages."""

import logging
from pathlib import Path

from flask import Flask, Response, make_response, render_template, request
from werkzeug.exceptions import HTTPException
from werkzeug.wrappers import Response as AnyResponse
from xxhash import xxh3_64_hexdigest

from common.errors import DeniedError, ShoalError
from web.api import managing, openapi, reading, sources  # noqa: F401  They declare the routes.
from web.api.operations import blueprint as api
from web.api.operations import json_response
from web.context import Context
from web.errors import headers_for
from web.pages import admin, display, search, sign_in
from web.stored import views as stored

MAX_BODY_BYTES = 64 << 10  # The administrator may send more.

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
}
_HTTP_PROBLEMS = {
    400: "The request was cut short, or is malformed.",
    404: "There is nothing at this address.",
    405: "This address does not take that method.",
}

log = logging.getLogger(__name__)


def create_app(context: Context) -> Flask:
    app = Flask(__name__)
    app.extensions["shoal"] = context
    app.config.update(MAX_CONTENT_LENGTH=MAX_BODY_BYTES, MAX_FORM_MEMORY_SIZE=None)
    app.jinja_options = {"trim_blocks": True, "lstrip_blocks": True}
    for part in (api, search.blueprint, stored.blueprint, sign_in.blueprint, admin.blueprint):
        app.register_blueprint(part)
    display.install(app)
    app.register_error_handler(Exception, _explain)
    app.after_request(_protect)

    assets = sorted(Path(app.root_path, "static").iterdir())
    version = xxh3_64_hexdigest(b"".join(asset.read_bytes() for asset in assets))[:8]

    @app.url_defaults
    def name_version(endpoint: str, values: dict[str, str]) -> None:
        if endpoint == "static":
            values["v"] = version

    return app


def _protect(response: Response) -> Response:
    if request.endpoint == "static" and "v" in request.args and response.status_code < 400:
        response.headers["Cache-Control"] = "public, max-age=31536000, immutable"
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    return response


def _explain(error: Exception) -> AnyResponse:
    if isinstance(error, ShoalError):
        status, message, headers = error.status, str(error), headers_for(error)
    elif isinstance(error, HTTPException):
        status = error.code or 500
        message = _HTTP_PROBLEMS.get(status, error.name)
        if status == 413:
            limit = (request.max_content_length or 0) >> 10
            message = f"The request's body is over {limit:,} KiB. Send less at a time."
        headers = [header for header in error.get_headers() if header[0] != "Content-Type"]
    else:
        log.error("Failed to answer %s %s.", request.method, request.url_rule, exc_info=error)
        status, message, headers = 500, "Shoal met a fault of its own. See the web node's log.", []

    if request.blueprint == api.name or request.path.startswith("/api/"):
        response = json_response({"error": message}, status)
    elif isinstance(error, DeniedError):
        return sign_in.ask_to_sign_in()
    else:
        response = make_response(render_template("error.html", message=message), status)
    response.headers.extend(headers)
    return response
