"""Calls in both directions over one connection, many at a time, with heartbeats."""

import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

import gevent
from gevent import socket
from gevent.event import AsyncResult

from common.codec import check, unpack
from common.errors import InvalidError, ShoalError, UnavailableError, error_for
from common.messages import Request
from common.tasks import Event
from common.wire.frames import FrameReader, frame

R = TypeVar("R")
Handlers = Mapping[type[Request[Any]], Callable[[Any], Any]]
log = logging.getLogger(__name__)

BEAT_SECONDS = 0.5
# Counted in beats, not by the clock, so that a node that was itself stalled blames nobody.
SILENT_BEATS = 6

# A frame holds [call number, tag, payload]. A request's tag is the name of its type; a reply's
# is a status, with an error's message as its payload. No call has the number of a heartbeat.
_Envelope: type[tuple[int, str | int, Any]] = tuple[int, str | int, Any]
_OK = 200
_HEARTBEAT = frame((0, _OK, None))


class Peer:
    def __init__(self, name: str, sock: socket.socket, frames: FrameReader) -> None:
        self.name = name
        self.closed = Event()
        self.why_closed = ""
        self._socket = sock
        self._frames = frames
        self._outbox: list[bytes] = []
        self._handlers: dict[str, tuple[type[Request[Any]], Callable[[Any], Any]]] = {}
        self._calls: dict[int, tuple[AsyncResult, Any]] = {}
        self._last_call = 0

    def open(self, handlers: Handlers) -> None:
        """Start to read. Each request gets a greenlet, started in the order of arrival."""
        self._handlers = {kind.__name__: (kind, handle) for kind, handle in handlers.items()}
        gevent.spawn(self._read)
        gevent.spawn(self._beat)

    @property
    def calls_in_flight(self) -> int:
        return len(self._calls)

    def call(self, request: Request[R], timeout: float = 10.0) -> R:
        result = self.start(request)
        result.wait(timeout)
        if not result.ready():
            raise UnavailableError(f"{self.name} did not answer within {timeout:g} s. Try again.")
        reply: R = result.get()
        return reply

    def start(self, request: Request[Any]) -> AsyncResult:
        """Send a request. The result holds its reply or its error, at the latest on closing."""
        result = AsyncResult()
        if self.why_closed:
            result.set_exception(self._lost())
            return result
        self._last_call += 1
        data = frame((self._last_call, type(request).__name__, request))
        self._calls[self._last_call] = (result, request.reply_type)
        self._send(data)
        return result

    def close(self, why: str = "the connection was closed") -> None:
        if self.why_closed:
            return
        self.why_closed = why
        with suppress(OSError):
            self._socket.close()
        self.closed.set()
        calls, self._calls = self._calls, {}
        for result, _ in calls.values():
            result.set_exception(self._lost())

    def _lost(self) -> UnavailableError:
        return UnavailableError(f"Lost {self.name}: {self.why_closed}. Try again.")

    def _send(self, data: bytes) -> None:
        """Never waits, so a paused node holds up nobody. Callers bound what they have in flight."""
        if not self._outbox:
            gevent.spawn_raw(self._flush)
        self._outbox.append(data)

    def _flush(self) -> None:
        # Frames that became ready together leave together: a send costs more than a search.
        try:
            while count := len(self._outbox):
                self._socket.sendall(b"".join(self._outbox))
                del self._outbox[:count]
        except OSError as error:
            self._outbox.clear()
            self.close(str(error))

    def _read(self) -> None:
        try:
            while True:
                number, tag, payload = unpack(self._frames.next(), _Envelope)
                if isinstance(tag, str):
                    gevent.spawn_raw(self._answer, number, tag, payload)
                elif number in self._calls:
                    self._settle(number, tag, payload)
        except InvalidError as error:
            log.warning("Dropped %s: %s Run the same release on every node.", self.name, error)
            self.close(str(error))
        except (OSError, EOFError) as error:
            self.close(str(error))
        finally:
            self.close()

    def _settle(self, number: int, status: int, payload: Any) -> None:
        result, reply_type = self._calls[number]
        if status == _OK:
            result.set(check(payload, reply_type))
        else:
            result.set_exception(error_for(status, str(payload)))
        del self._calls[number]

    def _answer(self, number: int, name: str, payload: Any) -> None:
        try:
            if name not in self._handlers:
                raise InvalidError(f"This port takes no {name[:40]!r} messages.")
            kind, handle = self._handlers[name]
            data = frame((number, _OK, handle(check(payload, kind))))
        except ShoalError as error:
            data = frame((number, error.status, str(error)))
        except Exception:
            log.exception("Failed to answer %s from %s.", name, self.name)
            data = frame((number, 500, f"{name} failed inside the cluster. See the nodes' logs."))
        self._send(data)

    def _beat(self) -> None:
        reads, silent = -1, 0
        while not self.closed.wait(BEAT_SECONDS):
            silent = silent + 1 if self._frames.reads == reads else 0
            reads = self._frames.reads
            if silent >= SILENT_BEATS:
                self.close(f"no heartbeat for {SILENT_BEATS * BEAT_SECONDS:g} s")
            elif not self._outbox:
                self._send(_HEARTBEAT)
