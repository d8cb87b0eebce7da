"""HTTP requests for one source: address guard, credentials, deadlines and size limits."""

import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any
from urllib.parse import quote, unquote

import gevent
import urllib3
from ada_url import URL
from msgspec.structs import replace
from urllib3 import BaseHTTPResponse, HTTPConnectionPool, HTTPSConnectionPool, exceptions

from common.addresses import lookup, may_connect, reach_of
from common.scope import Scope
from common.source import Source
from common.urls import host_and_port, normalise, origin_of
from crawler.agent import USER_AGENT
from crawler.fetch.failures import FetchError, explained
from crawler.fetch.session import Session, basic
from crawler.signals import http_date

CONNECTIONS = 6  # To one origin, as browsers have it.
CONNECT_SECONDS = 10.0
HEADER_SECONDS = 20.0
# A body may take this long, and a second more for each so many bytes that have come.
BODY_SECONDS, BYTES_A_SECOND, LONGEST_BODY_SECONDS = 8.0, 8192, 300.0
LARGE_BYTES = 1 << 20
REDIRECTS = (301, 302, 303, 307, 308)
_MAX_HOPS = 5
_MAX_ORIGINS = 256
_ADDRESS_SECONDS = 300.0
_HEADERS = {
    "user-agent": USER_AGENT,
    "accept": "text/html,application/xhtml+xml,*/*;q=0.8",
    "accept-encoding": "gzip, deflate",
}


class Response:
    def __init__(self, url: str, raw: BaseHTTPResponse) -> None:
        self.url, self.status, self.headers = url, raw.status, raw.headers
        self._raw = raw

    def location(self) -> str | None:
        """Return the normalised http(s) URL that a redirect names."""
        target = normalise(text, self.url) if (text := self.spelt_location()) else None
        return target if target and target.startswith("http") else None

    def spelt_location(self) -> str:
        text = self.headers.get("location", "") if self.status in REDIRECTS else ""
        # Headers arrive as Latin-1, whatever bytes the server meant.
        return quote(text.encode("latin-1"), bytes(range(32, 127)))

    def pause(self) -> float:
        """Return the seconds that Retry-After asks for. The master caps them."""
        text = self.headers.get("retry-after", "").strip()
        seconds = float(text[:9]) if text.isdecimal() else http_date(text) - time.time()
        return max(seconds, 0.0)

    def read(self, limit: int, when_large: Callable[[], object] = bool) -> bytes:
        """Read the body, stopping soon after `limit` bytes. `when_large` may wait for room."""
        chunks, size, started = [], 0, time.monotonic()
        while size <= limit:
            allowed = min(BODY_SECONDS + size / BYTES_A_SECOND, LONGEST_BODY_SECONDS)
            late = FetchError("too-slow", f"Only {size:,} bytes came in {allowed:.0f} seconds.")
            with gevent.Timeout(max(0.01, started + allowed - time.monotonic()), late):
                chunk = self._raw.read1(1 << 17)
            if not chunk:
                break
            chunks.append(chunk)
            size += len(chunk)
            if size - len(chunk) <= LARGE_BYTES < size:
                waited_from = time.monotonic()
                when_large()
                started += time.monotonic() - waited_from
        return b"".join(chunks)

    def close(self) -> None:
        # The short body of a redirect or an error is read, so that the connection can be kept.
        left = getattr(self._raw, "length_remaining", None)
        if not (self._raw.closed or self._raw.tell()) and left is not None and left < 4096:
            with suppress(exceptions.HTTPError), gevent.Timeout(0.2, False):
                self._raw.read(4096, decode_content=False)
        self._raw.close()
        self._raw.release_conn()


class Client:
    def __init__(self, source: Source, session: Session) -> None:
        self._session = session
        self._proxy = session.proxy
        # Without credentials there is no session to end, or to lose, though there be a proxy.
        self.source = source if session.has_credentials else replace(source, sealed=b"")
        self._own_origins = {origin_of(source.seed)}
        # A seed's redirect may lead anywhere. Only its own host, under TLS, is the same party.
        for url in source.redirects:
            if url.startswith("https:") and host_and_port(url)[0] == host_and_port(source.seed)[0]:
                self._own_origins.add(origin_of(url))
        # By origin: when its host was looked up, and a pool for each address that is allowed.
        self._routes: dict[str, tuple[float, list[HTTPConnectionPool]]] = {}

    def vet(self, url: str) -> None:
        """Raise the FetchError that a request would meet before it connects."""
        with explained():
            self._pools(origin_of(url))

    @contextmanager
    def get(self, url: str, headers: dict[str, str]) -> Iterator[Response]:
        """Request a URL, and follow no redirect to another. Every failure is a FetchError."""
        with explained():
            late = FetchError("too-slow", f"No answer came in {HEADER_SECONDS:.0f} seconds.")
            with gevent.Timeout(HEADER_SECONDS, late):
                response = Response(url, self._send(url, headers))
                if response.location() == url:
                    # The server wants a session first: an id in the URL, or a cookie.
                    response.close()
                    response = Response(url, self._send(*_in_session(response, headers)))
            try:
                yield response
            finally:
                response.close()

    @contextmanager
    def follow(
        self, url: str, headers: dict[str, str], may_fetch: Callable[[str], bool] = bool
    ) -> Iterator[Response]:
        """Like `get`, but through up to five redirects, each of which passes the guard."""
        for hops_left in range(_MAX_HOPS, -1, -1):
            with self.get(url, headers) as response:
                target = response.location()
                if not (target and hops_left):
                    yield response
                    return
            if not may_fetch(url := target):
                raise FetchError("http-error", "It redirects to a URL that may not be fetched.")

    def _send(self, url: str, extra: dict[str, str]) -> BaseHTTPResponse:
        origin = origin_of(url)
        headers = {"host": origin.partition("://")[2], **_HEADERS, **extra}
        if is_own := origin in self._own_origins:
            headers = self._session.sign(headers)
        pools = self._pools(origin)
        target = url[len(origin) :]
        if pools[0].proxy and url.startswith("http:"):
            target = url
            headers |= pools[0].proxy_headers
        failures = 0
        while True:
            pool = pools[0]
            try:
                raw = pool.urlopen(
                    "GET", target, headers=headers, retries=False, redirect=False,
                    assert_same_host=False, preload_content=False,
                )  # fmt: skip
            except exceptions.ProtocolError:
                # The server may have closed an idle connection just as we used it.
                if (failures := failures + 1) > 1:
                    raise
            except exceptions.ConnectTimeoutError:
                # As `localhost` has ::1 first, where the server listens on 127.0.0.1 alone.
                if pools[0] is pool:
                    if len(pools) == 1:
                        self._routes.pop(origin, None)
                        raise
                    del pools[0]
            else:
                if is_own:
                    self._session.renew(raw.headers.getlist("set-cookie"))
                return raw

    def _pools(self, origin: str) -> list[HTTPConnectionPool]:
        route = self._routes.get(origin)
        if route is None or time.monotonic() - route[0] > _ADDRESS_SECONDS:
            fresh = time.monotonic(), self._open(origin + "/")
            # Another request may have done the same during the lookup.
            if self._routes.get(origin, route) is route:
                self._routes[origin] = fresh
            route = self._routes[origin]
            if len(self._routes) > _MAX_ORIGINS:
                del self._routes[next(iter(self._routes))]
        return route[1]

    def _open(self, url: str) -> list[HTTPConnectionPool]:
        """Vet the host's addresses, and connect to those very ones: DNS may answer anew."""
        host, port = host_and_port(url)
        try:
            found = lookup(host)
        except OSError as error:
            # A name that only the proxy knows cannot be vetted, so it must be the operator's.
            if not (self._proxy and Scope(self.source).is_home(url)):
                raise FetchError("unreachable", f"The host {host} was not found.") from error
            found = []
        allowed = [address for address in found if may_connect(self.source, url, address)]
        # A proxy picks among the addresses itself.
        if allowed != found and (self._proxy or not allowed):
            refused = next(address for address in found if address not in allowed)
            kind = reach_of(refused) or "link-local or reserved"
            raise FetchError("address", f"{host}:{port} is at {refused}, a {kind} address.")
        timeout = urllib3.Timeout(connect=CONNECT_SECONDS, read=None)
        options: dict[str, Any] = {"maxsize": CONNECTIONS, "timeout": timeout}
        is_secure = url.startswith("https:")
        if is_secure or self._proxy.startswith("https:"):
            options["ssl_context"] = _tls_context(self.source.rules.ca)
        if self._proxy:
            return [_proxy(self._proxy, options).connection_from_url(url)]
        if is_secure:
            return [
                HTTPSConnectionPool(ip, port, server_hostname=host, **options) for ip in allowed
            ]
        return [HTTPConnectionPool(ip, port, **options) for ip in allowed]


def _in_session(response: Response, headers: dict[str, str]) -> tuple[str, dict[str, str]]:
    spelt = URL(response.spelt_location(), response.url)
    url = origin_of(response.url) + spelt.pathname + spelt.search
    cookies = [line.partition(";")[0] for line in response.headers.getlist("set-cookie")]
    return url, headers | ({"cookie": "; ".join(cookies)} if cookies else {})


def validators(etag: str | None, modified: str | None) -> dict[str, str]:
    """Return the headers that make a request conditional."""
    given = {"if-none-match": etag, "if-modified-since": modified}
    return {name: " ".join(value.split()) for name, value in given.items() if value}


def _proxy(address: str, options: dict[str, Any]) -> urllib3.ProxyManager:
    parts = urllib3.util.parse_url(address if "://" in address else "http://" + address)
    if not any(map(reach_of, lookup((parts.host or "").strip("[]")))):
        raise FetchError("address", "The proxy is at a link-local or reserved address.")
    headers = {"proxy-authorization": basic(unquote(parts.auth))} if parts.auth else {}
    return urllib3.ProxyManager(
        parts._replace(auth=None).url,
        proxy_headers=headers,
        proxy_ssl_context=options.get("ssl_context"),
        **options,
    )


@lru_cache(maxsize=16)
def _tls_context(private_ca: str) -> ssl.SSLContext:
    context = ssl.create_default_context()
    # Python 3.13 would turn away the certificates that most private CAs make.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if private_ca:
        try:
            context.load_verify_locations(cadata=private_ca.encode("ascii", "ignore").decode())
        except (ssl.SSLError, ValueError) as error:
            raise FetchError("tls", "The source's CA is not a PEM certificate.") from error
    return context
