"""A WSGI server on gevent and llhttp, which holds every client to a deadline.

It costs a quarter of what gevent's pywsgi does for each request, and pywsgi lets a slow client
keep its connection for ever. Replies are buffered, and must state their length.
"""

import resource
import socket
import sys
import time
from contextlib import suppress
from math import inf
from typing import Any
from wsgiref.types import WSGIApplication, WSGIEnvironment

import gevent
from gevent.pool import Pool
from gevent.server import StreamServer

from web.connection import Connection

MAX_CONNECTIONS = 4096


class Server:
    def __init__(self, listener: socket.socket, app: WSGIApplication) -> None:
        self._app = app
        self._connections: set[Connection] = set()
        self._pool = Pool(_connection_limit())
        self._acceptor = StreamServer(listener, self._handle, spawn=self._pool)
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
        connection = Connection(client, self._environ | {"REMOTE_ADDR": address[0]}, self._unsent)
        self._connections.add(connection)
        try:
            with suppress(OSError):
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                # Or megabytes would count as sent, and hide whether the client reads.
                with suppress(OSError):
                    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, 1 << 16)
                connection.serve(self._app)
        finally:
            self._connections.discard(connection)

    def _unsent(self) -> int:
        return sum(connection.unsent for connection in self._connections)

    def _drop_late_clients(self) -> None:
        # One sweep for all is cheaper than a timer for each read.
        while True:
            gevent.sleep(1)
            now, crowded = time.monotonic(), self._pool.full()
            late = [c for c in self._connections if c.deadline < now or (crowded and c.idle)]
            for connection in late:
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
