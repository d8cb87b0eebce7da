"""Frames over one socket, read and written by the hub itself, so that neither ever waits."""

import ssl
from collections.abc import Callable
from contextlib import suppress

from gevent import get_hub, socket

from common.errors import InvalidError
from common.wire.frames import FrameSplitter

# At least a TLS record, so that the TLS library holds nothing back that the hub cannot see.
_READ_BYTES = 1 << 16
_LONG_READ_BYTES = 1 << 20
# Frames that become ready together leave together, since a send costs more than a search. But
# only a few: whole batches would pass through the nodes in step, and leave all cores idle but one.
_FRAMES_A_SEND = 3
_NOT_YET = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)
_READ, _WRITE = 1, 2


class Stream:
    """Both callbacks run on the hub. `on_frame` may raise `InvalidError`."""

    def __init__(
        self,
        sock: socket.socket,
        on_frame: Callable[[memoryview], None],
        on_failure: Callable[[Exception], None],
    ) -> None:
        sock.settimeout(0)
        self.reads = 0  # Lets a watcher tell a long frame that is arriving from silence.
        self._socket, self._on_frame, self._on_failure = sock, on_frame, on_failure
        self._loop = get_hub().loop
        self._readable = self._loop.io(sock.fileno(), _READ)
        self._writable = self._loop.io(sock.fileno(), _WRITE)
        self._splitter = FrameSplitter()
        self._outbox: list[bytes] = []
        self._unsent: bytes | memoryview = b""
        self._closed = False
        self.sending = False

    def start(self) -> None:
        if not self._closed:
            self._readable.start(self._read)

    def send(self, data: bytes) -> None:
        """Queue a frame. A paused node holds up nobody, so callers bound what is in flight."""
        if self._closed:
            return
        self._outbox.append(data)
        if not self.sending:
            self.sending = True
            self._loop.run_callback(self._write)
        elif len(self._outbox) >= _FRAMES_A_SEND and not self._unsent:
            self._write()

    def close(self) -> None:
        self._closed = True
        self._outbox, self._unsent = [], b""
        self._readable.close()
        self._writable.close()
        with suppress(OSError):
            self._socket.close()

    def _read(self) -> None:
        try:
            is_long = self._splitter.missing > _READ_BYTES
            data = self._socket.recv(_LONG_READ_BYTES if is_long else _READ_BYTES)
            if not data:
                raise ConnectionResetError("the connection was closed")
            self.reads += 1
            for body in self._splitter.feed(data):
                if not self._closed:
                    self._on_frame(body)
        except _NOT_YET:
            pass
        except (OSError, InvalidError) as error:
            self._on_failure(error)

    def _write(self) -> None:
        if self._closed:
            return
        try:
            while self._unsent or self._outbox:
                if not (data := self._unsent):
                    data = self._unsent = b"".join(self._outbox)
                    self._outbox = []
                if not (sent := self._socket.send(data)):
                    raise BlockingIOError  # As gevent's TLS socket says it.
                self._unsent = memoryview(data)[sent:] if sent < len(data) else b""
        except BlockingIOError:
            if not self._writable.active:
                self._writable.start(self._write)
        except OSError as error:
            self._on_failure(error)
        else:
            self.sending = False
            self._writable.stop()
