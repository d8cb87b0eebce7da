"""Working through one lease: fetchers feed the extraction pool, which feeds the reporter."""

import time
from collections import deque
from dataclasses import dataclass

import gevent
from gevent.event import Event
from gevent.lock import Semaphore
from gevent.queue import Queue

from common.messages.crawl import REASONS, Lease, Outcome, Task
from common.scope import Scope
from common.urls import folder_of, origin_of
from common.wire.client import MasterLink
from crawler.fetch.browsing import Browser, has_scripts
from crawler.fetch.client import CONNECTIONS, Client
from crawler.fetch.failures import FetchError
from crawler.fetch.reporter import Reporter
from crawler.fetch.robots import Robots
from crawler.fetch.sites import Sites
from crawler.fetch.visit import answered, visit
from crawler.pool.jobs import Job
from crawler.pool.workers import Workers

_JOBS_AHEAD = 16
_REPORT_SECONDS = 1.0
_LEASE_SECONDS = 15.0  # No request starts later; what is left goes back to the master.
_ONE_AT_A_TIME = 0.2  # From this delay up, a request also waits for the one before to end.
_MAX_FAILURES = 8  # In a row. The master then backs off, and the other URLs keep their tries.
_MAX_SITEMAPS = 1000
# The seed is there, even if it gives no page: a sitemap may know of others.
_SEED_STANDS = ("indexed", "unchanged", "noindex", "excluded", "needs-javascript", "robots")


@dataclass
class Tools:
    """What all the leases of a crawler share."""

    link: MasterLink
    sites: Sites
    workers: Workers
    browser: Browser
    # A large body holds one of these until it is extracted, which bounds the crawler's memory.
    room: Semaphore


class LeaseRun:
    def __init__(self, lease: Lease, tools: Tools) -> None:
        self._lease, self._tools = lease, tools
        self._turns = tools.sites.host(lease.source, origin_of(lease.tasks[0].url)).turns
        self._source = lease.source
        self._reporter = Reporter(tools.link, lease.id)
        self._tasks = deque(lease.tasks)
        self._seeds = {task.url for task in lease.tasks if task.seed}
        self._jobs: Queue = Queue(_JOBS_AHEAD)
        self._large: set[str] = set()  # The URLs that hold room.
        self._delay = lease.delay
        self._robots = Robots(b"")
        self._next_start = self._last_start = 0.0
        self._failures = 0
        self._ended = Event()

    def run(self) -> None:
        helpers = [gevent.spawn(self._fetch_all), gevent.spawn(self._extract_all)]
        ticker = gevent.spawn(self._report_regularly)
        try:
            gevent.joinall(helpers, raise_error=True)
            self._ended.set()
            ticker.get()
            self._reporter.send(last=True)
        finally:
            gevent.killall([*helpers, ticker])
            for url in list(self._large):
                self._free_room(url)

    def _report_regularly(self) -> None:
        # Pages become searchable early, and the master sees that a slow lease is alive.
        while not self._ended.wait(_REPORT_SECONDS):
            self._reporter.send(last=False)

    def _fetch_all(self) -> None:
        try:
            client = self._tools.sites.client(self._lease.source)
            self._source = client.source
            self._read_robots(client)
        except FetchError as error:
            for task in self._tasks:
                self._reporter.add(self._failure(task, error))
        else:
            count = 1 if self._delay >= _ONE_AT_A_TIME else min(CONNECTIONS, len(self._tasks))
            fetchers = [gevent.spawn(self._fetch_some, client) for _ in range(count)]
            try:
                gevent.joinall(fetchers, raise_error=True)
            finally:
                gevent.killall(fetchers)
        self._jobs.put(StopIteration)

    def _read_robots(self, client: Client) -> None:
        self._robots, was_asked = self._tools.sites.robots(client, self._tasks[0].url)
        self._reporter.crawl_delay = self._robots.crawl_delay
        self._delay = max(self._delay, self._robots.crawl_delay)
        self._next_start = time.monotonic() + (self._delay if was_asked else 0.0)
        self._last_start = self._next_start + _LEASE_SECONDS

    def _fetch_some(self, client: Client) -> None:
        while self._tasks and not self._must_stop():
            task = self._tasks.popleft()
            if not self._robots.allows(task.url):
                self._add(Outcome(task.url, "robots"))
                continue
            if not self._wait_for_turn():
                return
            with self._turns:
                if self._must_stop():
                    return
                result = self._visit(client, task)
            if isinstance(result, Job):
                self._jobs.put(result)
            else:
                self._add(result)

    def _must_stop(self) -> bool:
        reporter = self._reporter
        return reporter.is_void or reporter.retry_after > 0 or self._failures >= _MAX_FAILURES

    def _wait_for_turn(self) -> bool:
        now = time.monotonic()
        start = max(now, self._next_start)
        if start > self._last_start:
            return False
        self._next_start = start + self._delay
        if start > now:
            gevent.sleep(start - now)
        return True

    def _visit(self, client: Client, task: Task) -> Outcome | Job:
        def take_room() -> None:
            self._tools.room.acquire()
            self._large.add(task.url)

        def may_fetch(url: str) -> bool:
            return Scope(client.source).admits_part(url) and self._tools.sites.allows(client, url)

        try:
            result = visit(client, task, may_fetch, take_room)
            if isinstance(result, Job) and client.source.rules.render and has_scripts(result):
                result = self._tools.browser.render(client, result, may_fetch)
        except FetchError as error:
            return self._failure(task, error)
        self._failures = 0
        return result

    def _failure(self, task: Task, error: FetchError) -> Outcome:
        self._failures += REASONS[error.reason][0] == "retry"
        self._reporter.retry_after = max(self._reporter.retry_after, error.pause)
        return Outcome(task.url, error.reason, error.detail, error.status)

    def _extract_all(self) -> None:
        for first in self._jobs:
            # Whatever has come in meanwhile travels with it.
            jobs = [first]
            while not self._jobs.empty() and self._jobs.peek() is not StopIteration:
                jobs.append(self._jobs.get())
            outcomes = self._tools.workers.run(self._source, jobs)
            for job, outcome in zip(jobs, outcomes, strict=True):
                self._add(answered(outcome, job.headers))

    def _add(self, outcome: Outcome) -> None:
        self._free_room(outcome.url)
        if outcome.url in self._seeds and outcome.reason in _SEED_STANDS:
            outcome.sitemaps = self._sitemaps(outcome.url)
        self._reporter.add(outcome)

    def _free_room(self, url: str) -> None:
        if url in self._large:
            self._large.remove(url)
            self._tools.room.release()

    def _sitemaps(self, seed: str) -> list[str]:
        scope = Scope(self._lease.source)
        named = filter(scope.admits_sitemap, self._robots.sitemaps(seed))
        # A manual's generator puts its own beside it, where robots.txt does not know of it.
        usual = [origin_of(seed) + "/sitemap.xml", folder_of(seed) + "sitemap.xml"]
        return list(dict.fromkeys(list(named)[:_MAX_SITEMAPS] or usual))
