"""The parent's side of the pool. Its threads are greenlets where gevent is patched in."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from common.messages.crawl import Outcome
from common.source import Source
from crawler.pool.jobs import Batch, Job
from crawler.pool.process import Child

IDLE_SECONDS = 5.0
# The child limits its own processor time. This is for one that waits, as on a dead mount.
_STUCK_SECONDS = 600.0


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Children:
    """Processes that start when there is work, and end when they have had none for a while."""

    def __init__(self, module: str, count: int) -> None:
        self.count = count
        self._module = module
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
            self._stop_idle_since(time.monotonic() - IDLE_SECONDS)

    def _stop_idle_since(self, moment: float) -> None:
        with self._lock:
            old = [child for since, child in self._idle if since < moment]
            del self._idle[: len(old)]
        for child in old:
            child.stop()


class Workers(Children):
    def __init__(self, count: int = 0) -> None:
        super().__init__("crawler.pool.child", count or min(core_count(), 8))

    def run(self, source: Source, jobs: list[Job]) -> list[Outcome]:
        """Return one outcome for each job, in order. A job that kills its child fails alone."""
        outcomes: list[Outcome] = []
        while (first := len(outcomes)) < len(jobs):
            try:
                with self.lend() as child:
                    child.channel.send(Batch(source, jobs[first:]))
                    while len(outcomes) < len(jobs):
                        outcomes.append(child.channel.receive(Outcome, _STUCK_SECONDS))
            except OSError:
                url = jobs[len(outcomes)].url
                if child.status == -signal.SIGPROF:
                    outcomes.append(Outcome(url, "unreadable", "Reading it took too long."))
                elif not child.is_used and len(outcomes) == first:
                    # Only now is the job to blame: an older child may have died of anything.
                    detail = "Reading it crashed the parser, or took too much memory."
                    outcomes.append(Outcome(url, "unreadable", detail))
        return outcomes
