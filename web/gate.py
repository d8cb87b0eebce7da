"""What every request passes first: proxy headers, the Host check, identity and limits.

The gate also calls `/api/search` itself, since Flask's own work on a request would cost more
than all the rest of a search here.
"""

import ipaddress
import re
import time
from collections.abc import Iterable
from functools import lru_cache
from http import HTTPStatus
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import msgspec
from werkzeug.middleware.proxy_fix import ProxyFix

from common.errors import InvalidError, ShoalError
from common.urls import normalise, origin_of
from web.api.search import answer_search
from web.context import CALLER, Context
from web.errors import headers_for

Headers = list[tuple[str, str]]

_EMBEDDABLE = ("/api/search", "/api/suggest")
_LOOPBACK = ("127.", "::1", "::ffff:127.")
_FORWARDING = {
    *("HTTP_FORWARDED", "HTTP_VIA", "HTTP_X_REAL_IP", "HTTP_X_FORWARDED_FOR"),
    *("HTTP_X_FORWARDED_HOST", "HTTP_X_FORWARDED_PROTO", "HTTP_X_FORWARDED_PREFIX"),
}
_JSON = [
    ("Content-Type", "application/json"),
    ("Cache-Control", "no-store"),
    ("X-Content-Type-Options", "nosniff"),
]
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9_.-]+?)\.?)(?::\d{1,5})?")
_PREFIX = re.compile(r"(/[\w.~%-]+)*", re.ASCII)


class Gate:
    def __init__(self, context: Context, app: WSGIApplication) -> None:
        settings = context.settings
        self._context = context
        self._app = app
        self._hosts = frozenset(map(_host_name, _listed(settings.hosts))) | {"localhost"}
        self._origins = frozenset(map(_origin, _listed(settings.origins)))
        self._entry: WSGIApplication = self._admit
        if settings.proxies:
            self._entry = ProxyFix(
                self._admit, x_for=settings.proxies, x_proto=1, x_host=1, x_prefix=1
            )

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        return self._entry(environ, start_response)

    def _admit(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        began = time.perf_counter()
        path, method = environ["PATH_INFO"], environ["REQUEST_METHOD"]
        searching = path == "/api/search" and method in ("GET", "HEAD")
        sharing = self._sharing(environ) if self._origins and path in _EMBEDDABLE else []

        def start(status: str, headers: Headers, _: Any = None) -> Any:
            self._context.figures.count(searching, status, time.perf_counter() - began)
            return start_response(status, headers + sharing)

        try:
            self._check(environ)
            if not searching:
                return self._app(environ, start)
            status, headers, body = "200 OK", _JSON, answer_search(self._context, environ)
        except ShoalError as error:
            status = f"{error.status} {HTTPStatus(error.status).phrase}"
            headers, body = _JSON + headers_for(error), msgspec.json.encode({"error": str(error)})
        start(status, [*headers, ("Content-Length", str(len(body)))])
        return [body]

    def _check(self, environ: WSGIEnvironment) -> None:
        # Every browser sends a Host, and only browsers can be tricked by a rebound DNS name.
        host = environ.get("HTTP_HOST", "localhost")
        if not _answers_to(host, self._hosts):
            raise InvalidError(
                f"This site does not answer to the name {host[:100]!r}. Add it to SHOAL_HOSTS."
            )
        if environ["SCRIPT_NAME"]:
            environ["SCRIPT_NAME"] = environ["SCRIPT_NAME"].rstrip("/")
            if not _PREFIX.fullmatch(environ["SCRIPT_NAME"]):
                raise InvalidError("X-Forwarded-Prefix must be a path, such as /search.")
        if environ["wsgi.url_scheme"] not in ("http", "https"):
            raise InvalidError("X-Forwarded-Proto must be http or https.")
        caller = environ[CALLER] = self._context.access.identify(environ)
        address = environ["REMOTE_ADDR"]
        local = address.startswith(_LOOPBACK) and _FORWARDING.isdisjoint(environ)
        # A balancer that is refused its health check would take the node out of service.
        if not (local or caller.admin or environ["PATH_INFO"] == "/healthz"):
            self._context.limits.count_request(address)

    def _sharing(self, environ: WSGIEnvironment) -> Headers:
        """Let the allowed origins read a reply. Their visitors' cookies never count."""
        origin = environ.get("HTTP_ORIGIN")
        if not origin or self._origins.isdisjoint((origin, "*")):
            return [("Vary", "Origin")]
        return [
            ("Vary", "Origin"),
            ("Access-Control-Allow-Origin", origin),
            ("Access-Control-Allow-Headers", "Authorization"),
            ("Access-Control-Max-Age", "3600"),
        ]


def _listed(setting: str) -> list[str]:
    return setting.lower().replace(",", " ").split()


def _origin(entry: str) -> str:
    """Spell an entry of SHOAL_ORIGINS as browsers do."""
    if entry == "*":
        return entry
    url = normalise(entry)
    if not (url and url.startswith("http")):
        raise ShoalError(f"SHOAL_ORIGINS holds {entry!r}. Write it as https://www.example.com.")
    return origin_of(url)


def _host_name(entry: str) -> str:
    """Read an entry of SHOAL_HOSTS, which people also write with a scheme or a port."""
    name = entry.rpartition("//")[2].partition("/")[0].partition(":")[0].rstrip(".")
    try:
        return name.encode("idna").decode()
    except UnicodeError as error:
        raise ShoalError(f"SHOAL_HOSTS holds {entry!r}, which is not a host name.") from error


@lru_cache(maxsize=64)
def _answers_to(host: str, names: frozenset[str]) -> bool:
    match = _HOST.fullmatch(host.lower())
    if not match:
        return False
    try:
        ipaddress.ip_address(match[1] or match[2])
    except ValueError:
        return match[2] in names
    return True
