"""Calls in both directions over one connection, many at a time, with heartbeats."""

import logging
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import gevent
from gevent import socket
from msgspec import Raw, Struct

from common.codec import decode
from common.errors import InvalidError, ShoalError, UnavailableError, error_for
from common.messages import Request
from common.tasks import Event, run_at_once
from common.wire.calls import Call, wait
from common.wire.frames import frame
from common.wire.stream import Stream

R = TypeVar("R")
Handlers = Mapping[type[Request[Any]], Callable[[Any], Any]]
log = logging.getLogger(__name__)

BEAT_SECONDS = 0.5
# Counted in beats, not by the clock, so that a node that was itself stalled blames nobody.
SILENT_BEATS = 6


class _Envelope(Struct, array_like=True, gc=False):
    number: int  # The call's. No call has the number of a heartbeat.
    tag: str | int  # The name of a request's type, or a reply's status.
    payload: Raw  # An error's is its message.


_OK = 200
_HEARTBEAT = frame((0, _OK, None))


class Peer:
    def __init__(self, name: str, sock: socket.socket) -> None:
        self.name = name
        self.closed = Event()
        self.why_closed = ""
        self._stream = Stream(sock, self._receive, self._fail)
        self._handlers: dict[str, tuple[type[Request[Any]], Callable[[Any], Any]]] = {}
        self._calls: dict[int, Call[Any]] = {}
        self._last_call = 0

    def open(self, handlers: Handlers) -> None:
        """Start to read. Each request gets a greenlet, started in the order of arrival."""
        self._handlers = {kind.__name__: (kind, handle) for kind, handle in handlers.items()}
        self._stream.start()
        gevent.spawn(self._beat)

    @property
    def calls_in_flight(self) -> int:
        return len(self._calls)

    def call(self, request: Request[R], timeout: float = 10.0) -> R:
        call = self.start(request)
        wait((call,), 1, timeout)
        if not call.ended_at:
            raise UnavailableError(f"{self.name} did not answer within {timeout:g} s. Try again.")
        return call.get()

    def start(self, request: Request[R]) -> Call[R]:
        """Send a request. The call ends with its reply or its error, at the latest on closing."""
        call: Call[R] = Call(request.reply_type)
        if self.why_closed:
            call.end(None, self._lost())
            return call
        number = self._last_call = self._last_call + 1
        data = frame((number, type(request).__name__, request))
        self._calls[number] = call
        self._stream.send(data)
        return call

    def close(self, why: str = "the connection was closed") -> None:
        if self.why_closed:
            return
        self.why_closed = why
        self._stream.close()
        self.closed.set()
        calls, self._calls = self._calls, {}
        for call in calls.values():
            gevent.get_hub().loop.run_callback(call.end, None, self._lost())

    def _lost(self) -> UnavailableError:
        return UnavailableError(f"Lost {self.name}: {self.why_closed}. Try again.")

    def _fail(self, error: Exception) -> None:
        if isinstance(error, InvalidError):
            # Not on the hub, which must not wait for the log's lock.
            advice = "Run the same release on every node."
            gevent.spawn(log.warning, "Dropped %s: %s %s", self.name, error, advice)
        self.close(str(error))

    def _receive(self, body: memoryview) -> None:
        envelope = decode(body, _Envelope)
        number, tag, payload = envelope.number, envelope.tag, envelope.payload
        if isinstance(tag, str):
            run_at_once(self._answer, number, tag, payload)
        elif call := self._calls.get(number):
            reply = decode(payload, call.reply_type if tag == _OK else str)
            del self._calls[number]
            call.end(reply, None if tag == _OK else error_for(tag, reply))

    def _answer(self, number: int, name: str, payload: Raw) -> None:
        try:
            if name not in self._handlers:
                raise InvalidError(f"This port takes no {name[:40]!r} messages.")
            kind, handle = self._handlers[name]
            data = frame((number, _OK, handle(decode(payload, kind))))
        except ShoalError as error:
            data = frame((number, error.status, str(error)))
        except Exception:
            log.exception("Failed to answer %s from %s.", name, self.name)
            data = frame((number, 500, f"{name} failed inside the cluster. See the nodes' logs."))
        self._stream.send(data)

    def _beat(self) -> None:
        reads, silent = -1, 0
        while not self.closed.wait(BEAT_SECONDS):
            silent = silent + 1 if self._stream.reads == reads else 0
            reads = self._stream.reads
            if silent >= SILENT_BEATS:
                self.close(f"no heartbeat for {SILENT_BEATS * BEAT_SECONDS:g} s")
            elif not self._stream.sending:
                self._stream.send(_HEARTBEAT)
