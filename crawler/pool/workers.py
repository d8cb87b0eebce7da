"""The parent's side of the pool."""

import os
import signal

from common.children import Children
from common.messages.crawl import Outcome
from common.source import Source
from crawler.pool.jobs import Batch, Job

# The child limits its own processor time. This is for one that waits, as on a dead mount.
_STUCK_SECONDS = 600.0


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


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
