"""Politeness: how fast one host is crawled, by all crawlers together."""

from collections.abc import Sequence
from dataclasses import dataclass

from common.messages.crawl import Outcome, Report

DEFAULT_RATE = 2.0
MAX_DELAY_SECONDS = 60.0
MAX_RETRY_AFTER_SECONDS = 600.0
_LEASE_SECONDS = 4.0
_LEASE_URLS = 256
_FIRST_BACK_OFF = 0.25
_FAILURES_TO_GIVE_UP = 6
_OVERLOADED = (429, 502, 503, 504)


@dataclass
class Host:
    leases: int = 0
    ready_at: float = 0.0
    known: bool = False  # Until robots.txt is read, it may ask for a delay.
    crawl_delay: float = 0.0
    slowed: float = 0.0  # The delay that its own signs of overload have earned.
    failures: int = 0  # Leases in a row in which it answered nothing.

    def delay(self, rate: float | None, loopback: bool) -> float:
        chosen = 1 / rate if rate else 0.0 if loopback else 1 / DEFAULT_RATE
        return max(chosen, self.crawl_delay, self.slowed)

    def is_free(self, delay: float, now: float) -> bool:
        shared = self.known and not delay and not self.failures
        return now >= self.ready_at and (shared or not self.leases)

    @property
    def is_down(self) -> bool:
        return self.failures >= _FAILURES_TO_GIVE_UP

    def advise(self, report: Report, now: float) -> None:
        self.known = True
        self.crawl_delay = min(max(0.0, report.crawl_delay), MAX_DELAY_SECONDS)
        if report.retry_after > 0:
            pause = min(report.retry_after, MAX_RETRY_AFTER_SECONDS)
            self.ready_at = max(self.ready_at, now + pause)

    def release(self, outcomes: Sequence[Outcome], delay: float, now: float) -> None:
        """End a lease: slow down if the host struggled, and speed up again if it did not."""
        self.leases -= 1
        struggled = sum(map(is_host_failure, outcomes))
        pause = max(delay, self.crawl_delay)
        if outcomes and struggled == len(outcomes):
            pause = max(pause, _FIRST_BACK_OFF * 2 ** min(self.failures, _FAILURES_TO_GIVE_UP))
            # Leases that were out side by side tell of the same outage.
            self.failures += not self.leases
        elif outcomes:
            self.failures = 0
            if 10 * struggled > len(outcomes):
                self.slowed = min(max(2 * delay, _FIRST_BACK_OFF / 4), MAX_DELAY_SECONDS)
            else:
                self.slowed = self.slowed / 2 if self.slowed > _FIRST_BACK_OFF / 4 else 0.0
            if all(outcome.status >= 500 for outcome in outcomes):
                pause = max(pause, _FIRST_BACK_OFF)
        self.ready_at = max(self.ready_at, now + pause)


def is_host_failure(outcome: Outcome) -> bool:
    return outcome.reason in ("unreachable", "robots-unavailable") or outcome.status in _OVERLOADED


def lease_size(delay: float) -> int:
    return max(1, min(_LEASE_URLS, int(_LEASE_SECONDS / delay))) if delay else _LEASE_URLS
