"""Handing a lease's outcomes back to the master."""

import logging
import time

import gevent
from gevent.lock import Semaphore

from common.errors import UnavailableError
from common.messages.crawl import Outcome, Report
from common.messages.transfer import BATCH_BYTES
from common.wire.client import MasterLink
from crawler.pool.stream import weight

log = logging.getLogger(__name__)

_REPLY_SECONDS = 60.0
_PATIENCE_SECONDS = 600.0  # After this the master has long since lent the URLs again.


class Reporter:
    def __init__(self, link: MasterLink, lease: int) -> None:
        self._link, self._lease = link, lease
        self._sending = Semaphore()
        self._outcomes: list[Outcome] = []
        self._bytes = 0
        self._given: set[str | tuple[str, str]] = set()
        self.is_void = False  # The master wants no more of this lease.
        self.crawl_delay = 0.0
        self.retry_after = 0.0

    def add(self, outcome: Outcome) -> None:
        given = self._given
        outcome.links = [url for url in outcome.links if url not in given]
        outcome.refused = [pair for pair in outcome.refused if pair not in given]
        given.update(outcome.links, outcome.refused)
        self._outcomes.append(outcome)
        self._bytes += weight(outcome)
        if self._bytes >= BATCH_BYTES:
            self.send(last=False)

    def send(self, last: bool) -> None:
        with self._sending:
            report = Report(self._lease, self._outcomes, last, self.crawl_delay, self.retry_after)
            self._outcomes, self._bytes, self._given = [], 0, set()
            started = time.monotonic()
            while not self.is_void:
                try:
                    self.is_void = not self._link.call(report, _REPLY_SECONDS)
                    return
                except UnavailableError as error:
                    log.debug("A report waits: %s", error)
                    self.is_void = time.monotonic() - started > _PATIENCE_SECONDS
                    gevent.sleep(0.3)
