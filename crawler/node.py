"""The crawler role: takes leases from the master for as long as it runs."""

import logging
from contextlib import suppress

import gevent
from gevent.lock import Semaphore
from gevent.pool import Pool

from common.errors import ShoalError, UnavailableError
from common.messages.crawl import Lease, Report, TakeLease
from common.priority import FETCHING, give_way
from common.settings import Settings
from common.tasks import until_stopped, watched
from common.wire.client import MasterLink
from crawler.fetch.browsing import Browser
from crawler.fetch.lease import LeaseRun, Tools
from crawler.fetch.sites import Sites
from crawler.pool.workers import Workers

log = logging.getLogger(__name__)

MAX_LEASES = 64
_LARGE_BODIES = 8
_PAUSE_SECONDS = 10.0


def run(settings: Settings) -> None:
    give_way(FETCHING)
    link = MasterLink(settings, "crawler")
    workers, browser = Workers(settings.workers), Browser()
    tools = Tools(link, Sites(settings.secret), workers, browser, Semaphore(_LARGE_BODIES))
    leases = Pool(MAX_LEASES)
    taker = watched(_take_leases, tools, leases)
    until_stopped()
    # The master lends out again whatever a crawler held when its connection closed.
    taker.kill()
    leases.kill()
    workers.close()
    browser.close()
    link.close()


def _take_leases(tools: Tools, leases: Pool) -> None:
    while True:
        leases.wait_available()
        tools.sites.forget_idle()
        try:
            lease = tools.link.call(TakeLease())
        except UnavailableError:
            gevent.sleep(0.2)
            continue
        if lease is not None:
            leases.spawn(_work, lease, tools)


def _work(lease: Lease, tools: Tools) -> None:
    try:
        LeaseRun(lease, tools).run()
    except Exception:
        # One bad lease must not take the others down. Its URLs go back after a pause.
        log.exception("A lease of source %d failed.", lease.source.id)
        with suppress(ShoalError):
            tools.link.call(Report(lease.id, [], retry_after=_PAUSE_SECONDS, failed=True))
