"""The master process: it stands by for the catalog's lock, and then opens its two ports."""

import logging
import os
import ssl
import sys
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import NoReturn

import gevent
from gevent import socket
from gevent.server import StreamServer

from common.errors import InvalidError, ShoalError, UnavailableError
from common.priority import wake_promptly
from common.settings import Settings
from common.sql import open_server
from common.sql.base import Server
from common.tasks import until_stopped, watched
from common.wire.client import node_name
from common.wire.handshake import TIMEOUT_SECONDS, admit
from master import handlers
from master.catalog import take_over
from master.crawl.frontier import Frontier, MemoryFrontier
from master.parts import Master

log = logging.getLogger(__name__)


class _Node:
    def __init__(self, settings: Settings) -> None:
        if not settings.secret:
            raise InvalidError("No cluster secret. Set SHOAL_SECRET, alike on every node.")
        self._settings = settings
        self._tls = _tls_context(settings)
        self._server: Server = open_server(settings.db, Path(settings.data))
        self._frontier = _frontier_maker(settings)
        self.master: Master | None = None

    def serve(self) -> None:
        settings, name = self._settings, node_name(self._settings)
        catalog = take_over(self._server, name, settings.patient)
        try:
            master = self.master = Master(settings, name, catalog, self._frontier(catalog.cluster))
        except UnavailableError as error:
            _start_again(str(error))
        self._listen(settings.web_port, "--web-port", master, ["web"])
        self._listen(settings.node_port, "--node-port", master, ["slave", "replica", "crawler"])
        master.start()
        log.info("Active, on ports %d and %d.", settings.web_port, settings.node_port)
        catalog.writer.ended.wait()
        _start_again("Another master has taken over.")

    def _listen(self, port: int, option: str, master: Master, roles: Collection[str]) -> None:
        try:
            StreamServer((self._settings.bind, port), partial(self._accept, master, roles)).start()
        except (OSError, OverflowError) as error:
            cause = getattr(error, "strerror", error)
            raise InvalidError(
                f"Cannot listen on {self._settings.bind}:{port}: {cause}. "
                f"Stop what uses the port, or choose another with {option}."
            ) from error

    def _accept(
        self, master: Master, roles: Collection[str], sock: socket.socket, address: tuple[str, int]
    ) -> None:
        catalog = master.catalog
        try:
            with gevent.Timeout(TIMEOUT_SECONDS, TimeoutError("it did not introduce itself")):
                sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                if self._tls:
                    sock = self._tls.wrap_socket(sock, server_side=True)
                secret = self._settings.secret
                peer, who = admit(sock, secret, roles, catalog.cluster, catalog.writer.epoch)
        except ConnectionError:
            return  # A health check, or a node that has found another master.
        except (ShoalError, OSError) as error:
            log.warning("Turned %s away: %s", address[0], error)
            return
        if who.role in ("slave", "replica"):
            master.members.serve(peer, who)
            return
        master.clients[peer] = (who.role, who.name)
        peer.open(
            handlers.for_web(master) if who.role == "web" else handlers.for_crawler(master, peer)
        )
        peer.closed.wait()
        del master.clients[peer]
        master.dispatcher.recall(lambda loan: loan.crawler is peer)


def run(settings: Settings) -> None:
    node = _Node(settings)
    wake_promptly()
    watched(node.serve)
    until_stopped()
    if node.master:
        with gevent.Timeout(1, False):
            node.master.searching.queries.save()


def _start_again(why: str) -> NoReturn:
    """Become a standby. Nothing that this process remembers can be trusted any more."""
    log.warning("Standing down. %s", why)
    os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])


def _frontier_maker(settings: Settings) -> Callable[[int], Frontier]:
    if not settings.redis:
        return lambda _: MemoryFrontier()
    from master.crawl import redis_frontier

    client = redis_frontier.connect(settings.redis)
    try:
        redis_frontier.check(client)
    except UnavailableError as error:
        if not settings.patient:
            raise
        log.warning("Crawls will wait. %s", error)  # Search needs no Redis.
    return partial(redis_frontier.RedisFrontier, client)


def _tls_context(settings: Settings) -> ssl.SSLContext | None:
    if not settings.tls_cert:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(settings.tls_cert, settings.tls_key or None)
    except OSError as error:
        raise InvalidError(f"Cannot use SHOAL_TLS_CERT and SHOAL_TLS_KEY: {error}.") from error
    return context
