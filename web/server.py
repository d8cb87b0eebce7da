"""A WSGI server on gevent and llhttp, which holds every client to a deadline.

It costs a quarter of what gevent's pywsgi does for each request, and pywsgi lets a slow client
keep its connection for ever. Replies are buffered, and must state their length.
"""

import io
import resource
import socket
import sys
import time
from collections import deque
from contextlib import suppress
from http import HTTPStatus
from math import inf
from typing import Any
from urllib.parse import quote, unquote, urlsplit
from wsgiref.types import WSGIApplication, WSGIEnvironment

import gevent
import msgspec
from gevent.pool import Pool
from gevent.server import StreamServer
from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser

MAX_CONNECTIONS = 4096
MAX_HEAD_BYTES = 32 << 10
PATIENCE_SECONDS = 5  # For a request's head, and for any pause in a body.
IDLE_SECONDS = 65  # Longer than proxies keep an idle connection, so that they close it first.
MIN_BYTES_PER_SECOND = 4096
_ASCII = bytes(range(128))
_CGI_NAMES = {"HTTP_CONTENT_TYPE": "CONTENT_TYPE", "HTTP_CONTENT_LENGTH": "CONTENT_LENGTH"}


class Server:
    def __init__(self, listener: socket.socket, app: WSGIApplication) -> None:
        self._app = app
        self._connections: set[_Connection] = set()
        self._acceptor = StreamServer(listener, self._handle, spawn=Pool(_connection_limit()))
        self._acceptor.max_accept = 1  # Leaves the other workers their share.
        host, port = listener.getsockname()[:2]
        self._environ: WSGIEnvironment = {
            "SERVER_NAME": host,
            "SERVER_PORT": str(port),
            "SERVER_PROTOCOL": "HTTP/1.1",
            "SCRIPT_NAME": "",
            "wsgi.version": (1, 0),
            "wsgi.url_scheme": "http",
            "wsgi.errors": sys.stderr,
            "wsgi.input_terminated": True,
            "wsgi.multithread": True,
            "wsgi.multiprocess": True,
            "wsgi.run_once": False,
        }

    def start(self) -> None:
        self._acceptor.start()
        gevent.spawn(self._drop_late_clients)

    def finish(self) -> None:
        """Accept no more, and give the requests under way a moment to end."""
        self._acceptor.close()
        give_up = time.monotonic() + 2
        while time.monotonic() < give_up and any(c.deadline == inf for c in self._connections):
            gevent.sleep(0.02)

    def _handle(self, client: socket.socket, address: tuple[Any, ...]) -> None:
        connection = _Connection(client, self._environ | {"REMOTE_ADDR": address[0]})
        self._connections.add(connection)
        try:
            with suppress(OSError):
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                connection.serve(self._app)
        finally:
            self._connections.discard(connection)

    def _drop_late_clients(self) -> None:
        # One sweep for all is cheaper than a timer for each read.
        while True:
            gevent.sleep(1)
            now = time.monotonic()
            for connection in [c for c in self._connections if c.deadline < now]:
                with suppress(OSError):
                    connection.client.shutdown(socket.SHUT_RDWR)


def _connection_limit() -> int:
    """Get as many file descriptors as we may, and keep some back for the node's own use."""
    spare = 64
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    allowed = MAX_CONNECTIONS + spare
    if hard != resource.RLIM_INFINITY:
        allowed = min(allowed, hard)
    if 0 <= soft < allowed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    return allowed - spare


class _MalformedError(OSError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = HTTPStatus(status)


class _Body(io.RawIOBase):
    """A request's body, which is taken from the socket only when the application reads it."""

    def __init__(self, connection: "_Connection", announce: bool) -> None:
        self.connection = connection
        self.announce = announce
        self.pending = bytearray()
        self.complete = False

    def readinto(self, buffer: Any) -> int:
        framing = 0
        while not (self.pending or self.complete):
            if framing > MAX_HEAD_BYTES:
                raise _MalformedError(431, "The trailers are too long.")
            if self.announce:
                self.announce = False
                self.connection.send(b"HTTP/1.1 100 Continue\r\n\r\n")
            framing += self.connection.receive_body()
        size = min(len(buffer), len(self.pending))
        buffer[:size] = self.pending[:size]
        del self.pending[:size]
        return size


class _Connection:
    def __init__(self, client: socket.socket, environ: WSGIEnvironment) -> None:
        self.client = client
        self.deadline = time.monotonic() + PATIENCE_SECONDS  # `inf` while the wait is ours.
        self._environ = environ
        self._parser = HttpRequestParser(self)
        self._requests: deque[tuple[WSGIEnvironment, _Body, bool]] = deque()
        self._target = b""
        self._headers: list[tuple[bytes, bytes]] = []
        self._body: _Body | None = None
        self._credit = float(PATIENCE_SECONDS)

    def serve(self, app: WSGIApplication) -> None:
        try:
            while self._answer(app, *self._next_request()):
                self.deadline = time.monotonic() + IDLE_SECONDS
        except _MalformedError as error:
            body = msgspec.json.encode({"error": str(error)})
            head = (
                f"HTTP/1.1 {error.status.value} {error.status.phrase}\r\nConnection: close\r\n"
                f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
            )
            self.send(head.encode() + body)
        # Closing with input unread would reset the connection before the client read our reply.
        self.client.shutdown(socket.SHUT_WR)
        self.deadline = time.monotonic() + PATIENCE_SECONDS
        while self.client.recv(1 << 16) and time.monotonic() < self.deadline:
            gevent.sleep(0)

    def _next_request(self) -> tuple[WSGIEnvironment, _Body, bool]:
        size = 0
        while not self._requests:
            data = self.client.recv(MAX_HEAD_BYTES)
            if not data:
                raise ConnectionError
            if not size:
                self.deadline = time.monotonic() + PATIENCE_SECONDS
                if not data.isascii():
                    # curl sends a Chinese query unescaped, which llhttp would refuse.
                    line, newline, rest = data.partition(b"\n")
                    data = quote(line, _ASCII).encode() + newline + rest
            size += len(data)
            self._parse(data)
            if size >= MAX_HEAD_BYTES and not self._requests:
                raise _MalformedError(
                    431, f"The URL and headers are over {MAX_HEAD_BYTES >> 10} KiB. Shorten them."
                )
        return self._requests.popleft()

    def _answer(
        self, app: WSGIApplication, environ: WSGIEnvironment, body: _Body, keep_alive: bool
    ) -> bool:
        head: list[str] = []

        def start_response(status: str, headers: list[tuple[str, str]], _: Any = None) -> Any:
            head[:] = f"HTTP/1.1 {status}", *map(": ".join, headers)

        self.deadline = inf
        self._credit = PATIENCE_SECONDS
        chunks = app(environ, start_response)
        try:
            content = b"".join(chunks)
        finally:
            if hasattr(chunks, "close"):
                chunks.close()
        keep_alive = keep_alive and body.complete
        head.append("Connection: keep-alive\r\n\r\n" if keep_alive else "Connection: close\r\n\r\n")
        if environ["REQUEST_METHOD"] == "HEAD":
            content = b""
        self.send("\r\n".join(head).encode("latin-1") + content)
        return keep_alive

    def send(self, data: bytes) -> None:
        self.deadline = time.monotonic() + PATIENCE_SECONDS + len(data) / MIN_BYTES_PER_SECOND
        self.client.sendall(data)

    def receive_body(self) -> int:
        """Waiting spends the client's credit, and each byte earns a little back."""
        self.deadline = time.monotonic() + self._credit
        data = self.client.recv(1 << 18)
        if not data:
            raise ConnectionError
        left = self.deadline - time.monotonic()
        self._credit = min(4 * PATIENCE_SECONDS, left + len(data) / MIN_BYTES_PER_SECOND)
        self.deadline = inf
        self._parse(data)
        return len(data)

    def _parse(self, data: bytes) -> None:
        try:
            self._parser.feed_data(data)
        except HttpParserUpgrade as upgrade:
            # Java's client offers HTTP/2 with every request, and llhttp stops at the offer.
            # Decline it by reading the request again without that header.
            environ, _, _ = self._requests.pop()
            if environ["REQUEST_METHOD"] == "CONNECT":
                raise _MalformedError(405, "This is a search engine, not a proxy.") from None
            lines = [b"%s %s HTTP/1.1" % (self._parser.get_method(), self._target)]
            lines += [b": ".join(pair) for pair in self._headers if pair[0].lower() != b"upgrade"]
            self._parser = HttpRequestParser(self)
            self._parse(b"\r\n".join([*lines, b"", data[upgrade.args[0] :]]))
        except HttpParserError as error:
            raise _MalformedError(400, f"This is not a plain HTTP request: {error}.") from error

    # The parser calls the rest.

    def on_message_begin(self) -> None:
        self._target = b""
        self._headers = []

    def on_url(self, piece: bytes) -> None:
        self._target += piece

    def on_header(self, name: bytes, value: bytes) -> None:
        # WSGI spells `X_A` and `X-A` alike, so the first could pose as a proxy's header.
        if b"_" not in name:
            self._headers.append((name, value))

    def on_headers_complete(self) -> None:
        environ = self._environ.copy()
        for name, value in self._headers:
            key = "HTTP_" + name.decode("latin-1").upper().replace("-", "_")
            key = _CGI_NAMES.get(key, key)
            text = value.decode("latin-1").rstrip(" \t")
            environ[key] = f"{environ[key]},{text}" if key in environ else text
        path, _, environ["QUERY_STRING"] = self._target.decode("latin-1").partition("?")
        if not path.startswith("/"):
            path = urlsplit(path).path
        environ["PATH_INFO"] = unquote(path, "latin-1")
        environ["REQUEST_METHOD"] = self._parser.get_method().decode()
        self._body = environ["wsgi.input"] = _Body(self, "HTTP_EXPECT" in environ)
        self._requests.append((environ, self._body, self._parser.should_keep_alive()))

    def on_body(self, piece: bytes) -> None:
        assert self._body is not None
        self._body.pending += piece

    def on_message_complete(self) -> None:
        assert self._body is not None
        self._body.complete = True
