"""Start a web node: one listening socket, shared by worker processes."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager

import gevent
import gevent.os

from common.errors import ShoalError
from common.priority import wake_promptly
from common.settings import Settings
from common.tasks import until_stopped
from web.app import create_app
from web.context import Context
from web.gate import Gate
from web.limits import Limits
from web.metrics import Figures
from web.server import Server

log = logging.getLogger(__name__)


def run(settings: Settings) -> None:
    # Each query also keeps the master and every shard busy, so one worker feeds many cores.
    workers = settings.workers or max(1, min(4, (os.cpu_count() or 1) // 4))
    context = Context(settings, Limits(settings.rate_limit), Figures(workers))
    gate = Gate(context, create_app(context))
    listener = _listen(settings.bind, settings.port)
    log.info("Serving HTTP on %s, port %d.", settings.bind, settings.port)

    # A worker and its parent each hold one end of a socket pair, and stop when the other does.
    lifelines: list[socket.socket] = []
    for worker in range(1, workers):
        ours, theirs = socket.socketpair()
        lifelines.append(ours)
        if gevent.os.fork_gevent():
            theirs.close()
            continue
        try:
            for lifeline in lifelines:
                lifeline.close()
            context.figures.worker = worker
            with _serving(listener, gate, context):
                _until_stopped_or_cut([theirs])
        except Exception:
            log.exception("A web worker failed.")
        finally:
            os._exit(0)

    with _serving(listener, gate, context):
        stopped = _until_stopped_or_cut(lifelines)
        for lifeline in lifelines:
            lifeline.shutdown(socket.SHUT_WR)
    for lifeline in lifelines:
        lifeline.recv(1)
    if not stopped:
        raise ShoalError("A web worker ended unexpectedly. Start this node again.")


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=1024)
    except (OSError, OverflowError) as error:
        number = getattr(error, "errno", None) or 0
        cause = os.strerror(number) if number > 0 else str(error)
        raise ShoalError(
            f"Cannot listen on {host}:{port}: {cause}. Choose another --port or --bind."
        ) from error


@contextmanager
def _serving(listener: socket.socket, gate: Gate, context: Context) -> Iterator[None]:
    wake_promptly()
    context.connect()
    server = Server(listener, gate)
    server.start()
    try:
        yield
    finally:
        server.finish()
        context.close()


def _until_stopped_or_cut(lifelines: list[socket.socket]) -> bool:
    """Wait, and tell whether it was a signal that ended the wait."""
    signalled = gevent.spawn(until_stopped)
    cuts = [gevent.spawn(lifeline.recv, 1) for lifeline in lifelines]
    gevent.wait([signalled, *cuts], count=1)
    gevent.killall(cuts)
    # Ctrl-C reaches every process at once, and a worker can be the first to act on it.
    signalled.join(0.2)
    return bool(signalled.ready())
