"""One client's connection: its requests as WSGI calls, and the deadline that it must meet."""

import io
import socket
import time
from collections import deque
from collections.abc import Callable
from http import HTTPStatus
from itertools import count
from math import inf
from typing import Any
from urllib.parse import quote, unquote, urlsplit
from wsgiref.types import WSGIApplication, WSGIEnvironment

import gevent
import msgspec
from gevent.socket import wait_read
from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser

MAX_HEAD_BYTES = 32 << 10
PATIENCE_SECONDS = 5  # For a request's head, and for the start of a body or a reply.
MAX_PAUSE_SECONDS = 30  # Within one, however fast it has been until then.
IDLE_SECONDS = 65  # Longer than proxies keep an idle connection, so that they close it first.
MIN_BYTES_PER_SECOND = 4096
LARGE_REPLY_BYTES = 1 << 20
MAX_UNSENT_BYTES = 256 << 20  # Of all large replies that wait for their readers.
_REQUESTS_A_TURN = 16
_ASCII = bytes(range(128))
_CGI_NAMES = {"HTTP_CONTENT_TYPE": "CONTENT_TYPE", "HTTP_CONTENT_LENGTH": "CONTENT_LENGTH"}


class _RefusedError(OSError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = HTTPStatus(status)


class _Body(io.RawIOBase):
    """A request's body, which is taken from the socket only when the application reads it."""

    def __init__(self, connection: "Connection", announce: bool) -> None:
        self.connection = connection
        self.announce = announce
        self.pending = bytearray()
        self.complete = False

    def readinto(self, buffer: Any) -> int:
        framing = 0
        while not (self.pending or self.complete):
            if framing > MAX_HEAD_BYTES:
                raise _RefusedError(431, "The trailers are too long.")
            if self.announce:
                self.announce = False
                self.connection.send(b"HTTP/1.1 100 Continue\r\n\r\n")
            framing += self.connection.receive_body()
        size = min(len(buffer), len(self.pending))
        buffer[:size] = self.pending[:size]
        del self.pending[:size]
        return size


class Connection:
    def __init__(
        self, client: socket.socket, environ: WSGIEnvironment, all_unsent: Callable[[], int]
    ) -> None:
        self.client = client
        self.idle = False  # Between requests.
        self.unsent = 0  # The size of the reply that is going out.
        self._all_unsent = all_unsent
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
            for served in count(1):
                if not self._answer(app, *self._next_request()):
                    break
                self.deadline = time.monotonic() + IDLE_SECONDS
                self.idle = not self._requests
                # A socket that is always ready never yields, and would starve all the others.
                if not served % _REQUESTS_A_TURN:
                    gevent.sleep(0)
        except _RefusedError as error:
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
        if self.idle:
            wait_read(self.client.fileno())  # Cheaper than a read that finds nothing.
        while not self._requests:
            data = self.client.recv(MAX_HEAD_BYTES - size)
            if not data:
                raise ConnectionError
            self.idle = False
            if not size:
                self.deadline = time.monotonic() + PATIENCE_SECONDS
                if not data.isascii():
                    # curl sends a Chinese query unescaped, which llhttp would refuse.
                    line, newline, rest = data.partition(b"\n")
                    data = quote(line, _ASCII).encode() + newline + rest
            size += len(data)
            self._parse(data)
            if size >= MAX_HEAD_BYTES and not self._requests:
                raise _RefusedError(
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
        if len(content) > LARGE_REPLY_BYTES and self._all_unsent() > MAX_UNSENT_BYTES:
            raise _RefusedError(503, "Too many large replies are being sent. Try again.")
        keep_alive = keep_alive and body.complete
        head.append("Connection: keep-alive\r\n\r\n" if keep_alive else "Connection: close\r\n\r\n")
        if environ["REQUEST_METHOD"] == "HEAD":
            content = b""
        self.send("\r\n".join(head).encode("latin-1") + content)
        return keep_alive

    def send(self, data: bytes) -> None:
        self.unsent, rest = len(data), memoryview(data)
        credit: float = PATIENCE_SECONDS
        while rest:
            self.deadline = time.monotonic() + credit
            sent = self.client.send(rest)
            rest = rest[sent:]
            credit = self._credit_after(sent)
        self.unsent = 0

    def _credit_after(self, size: int) -> float:
        """Waiting spends the client's credit, and each byte earns a little back."""
        left = self.deadline - time.monotonic()
        return min(MAX_PAUSE_SECONDS, left + size / MIN_BYTES_PER_SECOND)

    def receive_body(self) -> int:
        gevent.sleep(0)  # As between requests.
        self.deadline = time.monotonic() + self._credit
        data = self.client.recv(1 << 18)
        if not data:
            raise ConnectionError
        self._credit = self._credit_after(len(data))
        self.deadline = inf
        self._parse(data)
        return len(data)

    def _parse(self, data: bytes) -> None:
        while data:
            data = self._feed(data)

    def _feed(self, data: bytes) -> bytes:
        """Return what must be fed next."""
        try:
            self._parser.feed_data(data)
        except HttpParserUpgrade as upgrade:
            # Java's client offers HTTP/2 with every request, and llhttp stops at the offer.
            # Decline it by reading the request again without that header.
            environ, _, _ = self._requests.pop()
            if environ["REQUEST_METHOD"] == "CONNECT":
                raise _RefusedError(405, "This is a search engine, not a proxy.") from None
            version = self._parser.get_http_version().encode()
            lines = [b"%s %s HTTP/%s" % (self._parser.get_method(), self._target, version)]
            lines += [b": ".join(pair) for pair in self._headers if pair[0].lower() != b"upgrade"]
            self._parser = HttpRequestParser(self)
            return b"\r\n".join([*lines, b"", data[upgrade.args[0] :]])
        except HttpParserError as error:
            raise _RefusedError(400, f"This is not a plain HTTP request: {error}.") from error
        return b""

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
