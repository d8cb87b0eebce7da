"""The parent's side of the pool. Its threads are greenlets where gevent is patched in."""

import os
import signal
import threading
import time

from common.messages.crawl import Outcome
from common.source import Source
from crawler.pool.jobs import Batch, Job
from crawler.pool.process import Child

IDLE_SECONDS = 5.0
# The child limits its own processor time. This is for one that waits, as on a dead mount.
_STUCK_SECONDS = 600.0


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Workers:
    """Children start when there is work, and end when they have had none for a while."""

    def __init__(self, count: int = 0) -> None:
        self.count = count or min(core_count(), 8)
        self._turns = threading.Semaphore(self.count)
        self._lock = threading.Lock()
        self._idle: list[tuple[float, Child]] = []  # The longest idle first.
        self._closed = threading.Event()
        threading.Thread(target=self._retire_idle, daemon=True).start()

    def run(self, source: Source, jobs: list[Job]) -> list[Outcome]:
        """Return one outcome for each job, in order. A job that kills its child fails alone."""
        outcomes: list[Outcome] = []
        with self._turns:
            while len(outcomes) < len(jobs):
                self._attempt(Batch(source, jobs[len(outcomes) :]), outcomes)
        return outcomes

    def close(self) -> None:
        self._closed.set()
        self._stop_idle_since(float("inf"))

    def _attempt(self, batch: Batch, outcomes: list[Outcome]) -> None:
        with self._lock:
            used = self._idle.pop()[1] if self._idle else None
        child = used or Child("crawler.pool.child")
        job = batch.jobs[0]
        try:
            child.channel.send(batch)
            for job in batch.jobs:  # noqa: B007 (names the culprit below)
                outcomes.append(child.channel.receive(Outcome, _STUCK_SECONDS))
        except OSError:
            if child.stop() == -signal.SIGPROF:
                outcomes.append(Outcome(job.url, "unreadable", "Reading it took too long."))
            elif not used and job is batch.jobs[0]:
                # Otherwise something else may have ended the child, and a fresh one tries again.
                detail = "Reading it crashed the parser, or took too much memory."
                outcomes.append(Outcome(job.url, "unreadable", detail))
        except BaseException:
            child.stop()
            raise
        else:
            with self._lock:
                self._idle.append((time.monotonic(), child))
            if self._closed.is_set():
                self.close()

    def _retire_idle(self) -> None:
        while not self._closed.wait(1.0):
            self._stop_idle_since(time.monotonic() - IDLE_SECONDS)

    def _stop_idle_since(self, moment: float) -> None:
        with self._lock:
            old = [child for since, child in self._idle if since < moment]
            del self._idle[: len(old)]
        for child in old:
            child.stop()
