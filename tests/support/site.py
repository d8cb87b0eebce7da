"""A small website on loopback, made from a dict, that records what it is asked."""

import contextlib
import socket
import threading
from dataclasses import dataclass, field
from email.message import Message
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Reply:
    """The body is text, bytes, or an iterator of bytes that is sent piece by piece."""

    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Request:
    method: str
    path: str  # With its query, as it was sent.
    headers: Message


def page(title, text="", links=()):
    """Return HTML. `links` holds addresses, or maps them to their anchor texts."""
    texts = links if isinstance(links, dict) else dict.fromkeys(links, "more")
    anchors = " ".join(f'<a href="{escape(to)}">{escape(name)}</a>' for to, name in texts.items())
    return f"<!doctype html><title>{escape(title)}</title><p>{escape(text)}</p><p>{anchors}</p>"


class Site:
    """Serves from the moment it is made. `routes` can be changed at any time.

    A route's key is a path, with or without its query, or "*" for all others. Its value is HTML
    (text or bytes), a status code, a `Reply`, or a function from a `Request` to one of these.
    """

    def __init__(self, routes=None, host="127.0.0.1", tls=None):
        self.routes, self.requests = dict(routes or {}), []
        self._server = _Server((host, 0), _Handler)
        self._server.site, self._server.connections = self, set()
        if tls:  # An `ssl.SSLContext`.
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_address[1]
        self.origin = f"{'https' if tls else 'http'}://{host}:{self.port}"
        self.url = f"{self.origin}/"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    @property
    def paths(self):
        return [request.path for request in self.requests]

    def stop(self):
        self._server.shutdown()
        self._server.server_close()
        for connection in list(self._server.connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def answer(self, request):
        self.requests.append(request)
        keys = (request.path, request.path.partition("?")[0], "*")
        route = next((self.routes[key] for key in keys if key in self.routes), 404)
        reply = route(request) if callable(route) else route
        if isinstance(reply, int):
            return Reply(status=reply)
        return reply if isinstance(reply, Reply) else Reply(reply)


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections.add(self.connection)
        with contextlib.suppress(OSError):  # A client may hang up whenever it likes.
            super().handle()
        self.server.connections.discard(self.connection)

    def do_GET(self):
        reply = self.server.site.answer(Request(self.command, self.path, self.headers))
        body, headers = reply.body, {"Content-Type": "text/html"}
        if isinstance(body, str):
            body, headers = body.encode(), {"Content-Type": "text/html; charset=utf-8"}
        if isinstance(body, bytes):
            headers["Content-Length"], body = str(len(body)), [body]
        else:
            headers["Connection"] = "close"
        self.send_response(reply.status)
        for name, value in (headers | {n.title(): v for n, v in reply.headers.items()}).items():
            self.send_header(name, value)
        self.end_headers()
        for piece in body if self.command == "GET" else ():
            self.wfile.write(piece)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass
