"""Lets many writes run side by side, or one task hold them all."""

from collections.abc import Iterator
from contextlib import contextmanager

import gevent
from gevent.lock import Semaphore

from common.errors import UnavailableError
from common.tasks import Event

_PATIENCE_SECONDS = 5.0
_BREATHER_SECONDS = 0.01


class Gate:
    def __init__(self) -> None:
        self._holder = Semaphore()
        self._open, self._empty = Event(), Event()
        self._open.set()
        self._empty.set()
        self._writes = 0

    @contextmanager
    def writing(self) -> Iterator[None]:
        # Whoever was waiting when the gate opened goes in, even if it has shut again since:
        # a move takes it step after step, and must not starve the crawl.
        if not self._open.wait(_PATIENCE_SECONDS):
            raise UnavailableError("Writes wait for a move or a backup. Try again.")
        self._writes += 1
        self._empty.clear()
        try:
            yield
        finally:
            self._writes -= 1
            if not self._writes:
                self._empty.set()

    @contextmanager
    def holding(self) -> Iterator[None]:
        with self._holder:
            self._open.clear()
            try:
                self._empty.wait()
                yield
            finally:
                self._open.set()
                # Writers that were woken count themselves in before the next holder looks.
                gevent.sleep(_BREATHER_SECONDS)
