"""Leases URLs to crawlers, and takes their reports. A lease lives in this master's memory only."""

import itertools
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import gevent

from common.errors import ShoalError, UnavailableError
from common.messages.crawl import Lease, Outcome, Report, Task
from common.urls import host_and_port
from master.cluster.shards import Shards
from master.crawl.hosts import Host, is_host_failure, lease_size
from master.crawl.intake import Intake, check
from master.crawl.ledger import BATCH_ROWS, Row
from master.crawl.queues import Queues
from master.crawl.sources import Crawl, Sources

log = logging.getLogger(__name__)

# With the crawlers' own bound on a report, these bound the bytes that wait for a slow shard.
_LEASES_A_CRAWLER = 64
_LEASES_AN_ORIGIN = 4  # For each crawler.
_SILENCE_SECONDS = 300.0
_POLL_SECONDS = 1.0
_RETRY_SECONDS = 0.05
_LATE_SECONDS = 5.0


@dataclass(eq=False)
class Loan:
    crawler: object
    crawl: Crawl
    origin: str
    host: Host
    delay: float
    rows: dict[str, Row]  # Those without an outcome yet, by URL.
    heard_at: float
    results: list[Outcome] = field(default_factory=list)
    recording: bool = False
    problem: str = ""  # Why its last report could not be recorded.


class Dispatcher:
    def __init__(self, sources: Sources, queues: Queues, shards: Shards) -> None:
        self.intake = Intake(sources, queues)
        self._sources, self._queues, self._shards = sources, queues, shards
        self._loans: dict[int, Loan] = {}
        self._hosts: dict[str, Host] = {}
        self._turn = 0
        # The master's epoch keeps a lease of an earlier master from passing for one of ours.
        self._numbers = itertools.count(sources.catalog.writer.epoch << 32)

    @property
    def problem(self) -> str:
        return next((loan.problem for loan in self._loans.values() if loan.problem), "")

    def take(self, crawler: object) -> Lease | None:
        asked_at = time.monotonic()
        while time.monotonic() - asked_at < _POLL_SECONDS:
            self._queues.has_work.clear()
            waiting = [crawl for crawl in self._sources.crawls.values() if crawl.origins]
            if waiting:
                with self._sources.locked():
                    lease = self._next_lease(crawler, waiting)
                if lease and time.monotonic() - asked_at < _LATE_SECONDS:
                    return lease
                if lease:
                    self._end(lease.id)  # The crawler may have stopped waiting for it.
                gevent.sleep(0.001)  # Whoever waits for the lock gets a turn.
            self._queues.has_work.wait(_RETRY_SECONDS if waiting else _POLL_SECONDS)
        return None

    def report(self, report: Report) -> bool:
        check(report.outcomes)
        loan = self._loans.get(report.lease)
        if loan is None:
            return False
        loan.heard_at = time.monotonic()
        if loan.recording:
            raise UnavailableError("An earlier report of this lease still waits for a shard.")
        loan.host.advise(report, loan.heard_at)
        if report.failed:
            # Charged as a try, so that a URL that always breaks its lease cannot do so for ever.
            report.outcomes = [Outcome(url, "crawler-error") for url in loan.rows]
        if report.outcomes:
            loan.recording = True
            try:
                self._record(report, loan)
            except UnavailableError as error:
                loan.problem = f"The crawl waits. {error}"
                log.warning("%s", loan.problem)
                raise
            finally:
                loan.recording = False
            loan.problem = ""
        if report.last:
            self._end(report.lease)
        return report.last or report.lease in self._loans

    def recall(self, which: Callable[[Loan], bool]) -> None:
        """End leases early. What their crawlers report from now on is dropped."""
        for number, loan in list(self._loans.items()):
            if which(loan):
                self._end(number)

    def withdraw(self, url: str) -> None:
        for loan in self._loans.values():
            if row := loan.rows.pop(url, None):
                loan.crawl.leased.discard(row.id)

    def tidy(self) -> None:
        now = time.monotonic()
        self.recall(lambda loan: now - loan.heard_at > _SILENCE_SECONDS)
        if not self._loans and not any(crawl.origins for crawl in self._sources.crawls.values()):
            # A host that asked for a pause keeps it.
            self._hosts = {key: host for key, host in self._hosts.items() if host.ready_at > now}

    def _record(self, report: Report, loan: Loan) -> None:
        with self._shards.gate.writing():
            if report.lease not in self._loans:
                return
            outcomes = [outcome for outcome in report.outcomes if outcome.url in loan.rows]
            self._shards.store(outcome.page for outcome in outcomes if outcome.page)
            with self._sources.locked():
                if report.lease not in self._loans:
                    return
                outcomes = [outcome for outcome in outcomes if outcome.url in loan.rows]
                self.intake.record_visits(loan.crawl, outcomes, fetched=True)
                for outcome in outcomes:
                    loan.rows.pop(outcome.url, None)
                    loan.results.append(Outcome("", outcome.reason, outcome.detail, outcome.status))

    def _end(self, number: int) -> None:
        with self._sources.lock:
            loan = self._loans.pop(number, None)
            if loan is None:
                return
            crawl, host = loan.crawl, loan.host
            host.release(loan.results, loan.delay, time.monotonic())
            if host.is_down and (failed := next(filter(is_host_failure, loan.results), None)):
                crawl.down[loan.origin] = (failed.reason, failed.detail)
                host.failures, host.ready_at = 0, 0.0
            crawl.leased -= {row.id for row in loan.rows.values()}
            if loan.rows and crawl.queue_built:
                try:
                    with self._queues.changing(crawl):
                        self._queues.requeue(crawl, loan.rows.values())
                except ShoalError as error:
                    log.warning("The crawl waits. %s", error)
        self._queues.has_work.set()
        self._sources.needs_upkeep.set()

    def _next_lease(self, crawler: object, crawls: list[Crawl]) -> Lease | None:
        own = [loan.origin for loan in self._loans.values() if loan.crawler is crawler]
        if len(own) >= _LEASES_A_CRAWLER:
            return None
        self._turn = (self._turn + 1) % len(crawls)
        for crawl in crawls[self._turn :] + crawls[: self._turn]:
            if crawl.record.paused or crawl.record.removing or not crawl.queue_built:
                continue
            if place := self._free_origin(crawl, own):
                if lease := self._lend(crawler, crawl, *place):
                    return lease
                self._queues.has_work.set()
        return None

    def _free_origin(self, crawl: Crawl, own: list[str]) -> tuple[str, Host, float] | None:
        source, now = crawl.source, time.monotonic()
        if _room(crawl) == 0:
            return None
        for origin in crawl.origins:
            name, port = host_and_port(origin + "/")
            loopback = source.reach == "loopback" and port == host_and_port(source.seed)[1]
            loopback = loopback and crawl.scope.is_home(origin + "/")
            # Servers on this machine have only its name in common.
            key = origin if loopback else name
            host = self._hosts.get(key) or self._hosts.setdefault(key, Host())
            delay = host.delay(source.rules.rate, loopback)
            free = host.is_free(delay, now) and own.count(origin) < _LEASES_AN_ORIGIN
            if free or origin in crawl.down:
                return origin, host, delay
        return None

    def _lend(
        self, crawler: object, crawl: Crawl, origin: str, host: Host, delay: float
    ) -> Lease | None:
        size = min(lease_size(delay), _room(crawl) or BATCH_ROWS)
        with self._queues.changing(crawl):
            # Past a limit or behind a dead host, all will be refused: that goes in large steps.
            taken = self._queues.take(crawl, origin, BATCH_ROWS if crawl.refusing else size)
            refusals = {row.id: _refusal(crawl, origin, row) for row in taken}
            wanted = [row for row in taken if refusals[row.id] is None]
            crawl.refusing = bool(taken) and not wanted
            self._queues.requeue(crawl, wanted[size:])
            if refused := [outcome for outcome in refusals.values() if outcome]:
                self.intake.record_visits(crawl, refused, fetched=False)
        rows = {row.url: row for row in wanted[:size]}
        if not rows:
            self._sources.needs_upkeep.set()
            return None
        number, source = next(self._numbers), crawl.source
        host.leases += 1
        crawl.leased.update(row.id for row in rows.values())
        now = time.monotonic()
        self._loans[number] = Loan(crawler, crawl, origin, host, delay, rows, now)
        seeds = {source.seed, *source.redirects}
        tasks = [Task(url, r.sitemap, url in seeds, r.etag, r.modified) for url, r in rows.items()]
        return Lease(number, source, tasks, delay)


def _room(crawl: Crawl) -> int | None:
    """How many more URLs may be out at once without passing the page limit, if it matters."""
    limit = crawl.source.rules.max_pages
    if limit is None or crawl.pages >= limit:
        return None
    return max(0, limit - crawl.pages - len(crawl.leased))


def _refusal(crawl: Crawl, origin: str, row: Row) -> Outcome | None:
    """Decide against a URL without fetching it."""
    rules = crawl.source.rules
    reason = None if row.sitemap else crawl.scope.refusal(row.url)
    if reason is None and rules.max_depth is not None and row.depth > rules.max_depth:
        reason = "too-deep"
    if reason and row.held and crawl.record.new_rules:
        return Outcome(row.url, "excluded", "It lies outside the source's new rules.")
    if reason:
        return Outcome(row.url, reason)
    if origin in crawl.down:
        reason, detail = crawl.down[origin]
        return Outcome(row.url, reason, f"Put off, since the site kept failing. {detail}")
    if row.held:
        return None
    if rules.max_pages is not None and crawl.pages >= rules.max_pages:
        return Outcome(row.url, "page-limit")
    trap = crawl.traps.refusal(row)
    return Outcome(row.url, "trap", trap) if trap else None
