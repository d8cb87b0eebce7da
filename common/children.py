"""Child processes for work that can only be stopped by force. None outlives its parent.

The threads here are greenlets where gevent is patched in.
"""

import fcntl
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from common.codec import decode
from common.errors import UnavailableError
from common.priority import PARSING, give_way
from common.wire.frames import frame, read_frame

T = TypeVar("T")
_START_SECONDS = 60
_MAX_BYTES = (1 << 32) - 1  # A shard's whole overlay is one frame.


class Channel:
    """Typed frames over a socket. Raises OSError once the other side is gone or too slow."""

    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self._reader = connection.makefile("rb", buffering=1 << 16)

    def send(self, value: object) -> None:
        self._socket.sendall(frame(value, _MAX_BYTES))

    def receive(self, kind: type[T], timeout: float | None = None) -> T:
        if timeout != self._socket.gettimeout():
            self._socket.settimeout(timeout)
        return decode(read_frame(self._reader.read, _MAX_BYTES), kind)

    def close(self) -> None:
        self._reader.close()
        self._socket.close()


class Child:
    """Runs a module that calls `join_parent`, and sends "" once it is ready, or else why not."""

    def __init__(self, module: str, *, heard: bool = False) -> None:
        """Only a child that is `heard` shares our log. A parser's could quote a private page."""
        self.is_used = False
        self.status: int | None = None  # How it ended, once it is stopped.
        ours, theirs = socket.socketpair()
        for end in (ours, theirs):
            # Room for a whole batch, so that neither side waits for the other's turn to run.
            end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2 << 20)
        # A child has no use for the cluster's secrets.
        environment = {k: v for k, v in os.environ.items() if not k.startswith("SHOAL_")}
        self.channel = Channel(ours)
        try:
            with theirs:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", module, str(theirs.fileno())],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=None if heard else subprocess.DEVNULL,
                    pass_fds=[theirs.fileno()],
                    env=environment | {"OPENBLAS_NUM_THREADS": "1"},
                )
        except OSError as error:
            self.channel.close()
            raise UnavailableError(f"No process could be started: {error.strerror}.") from error
        try:
            fault = self.channel.receive(str, _START_SECONDS)
        except OSError:
            fault = f"The process {module} did not start. Check free memory, or reinstall Shoal."
        if fault:
            self.stop()
            raise UnavailableError(fault)

    def stop(self) -> None:
        self.channel.close()
        self._process.kill()
        assert self._process.stdin is not None
        self._process.stdin.close()
        self.status = self._process.wait()


class Children:
    """Processes that start when there is work, and end when they have had none for a while."""

    def __init__(self, module: str, count: int, idle_seconds: float = 5.0) -> None:
        self.count = count
        self._module, self._idle_seconds = module, idle_seconds
        self._turns = threading.Semaphore(count)
        self._lock = threading.Lock()
        self._idle: list[tuple[float, Child]] = []  # The longest idle first.
        self._closed = threading.Event()
        threading.Thread(target=self._retire_idle, daemon=True).start()

    @contextmanager
    def lend(self) -> Iterator[Child]:
        """Wait for a child. One that is given back with an exception is stopped."""
        with self._turns:
            with self._lock:
                child = self._idle.pop()[1] if self._idle else None
            child = child or Child(self._module)
            try:
                yield child
            except BaseException:
                child.stop()
                raise
            child.is_used = True
            with self._lock:
                self._idle.append((time.monotonic(), child))
        if self._closed.is_set():
            self.close()

    def close(self) -> None:
        self._closed.set()
        self._stop_idle_since(float("inf"))

    def _retire_idle(self) -> None:
        while not self._closed.wait(1.0):
            self._stop_idle_since(time.monotonic() - self._idle_seconds)

    def _stop_idle_since(self, moment: float) -> None:
        with self._lock:
            old = [child for since, child in self._idle if since < moment]
            del self._idle[: len(old)]
        for child in old:
            child.stop()


def join_parent(*, background: bool = False) -> Channel:
    """In the child: tie this process's life to its parent's, and open the channel to it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to act on.
    # Nothing is ever written to standard input. When the parent dies it closes, and the
    # SIGIO that follows ends this process even in the middle of a parse.
    with suppress(OSError):
        fcntl.fcntl(0, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(0, fcntl.F_SETFL, fcntl.fcntl(0, fcntl.F_GETFL) | os.O_ASYNC)
    if background:
        give_way(PARSING)
    connection = socket.socket(fileno=int(sys.argv[1]))
    connection.setblocking(True)
    connection.set_inheritable(False)
    return Channel(connection)
