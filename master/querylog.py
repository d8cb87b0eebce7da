"""How often each query was asked, by day. Nothing about who asked."""

import time
from collections import Counter

import gevent
from msgspec import Struct

from common.errors import ShoalError
from common.messages.api import QueryLog
from master.catalog import Catalog, Entry

_QUERIES_A_DAY = 2000
_QUERY_CHARS = 100
_SHOWN = 50
_SAVE_SECONDS = 60


class _Day(Struct):
    asked: dict[str, int] = {}
    without_hits: dict[str, int] = {}


class QueryCounts:
    def __init__(self, catalog: Catalog, days: int) -> None:
        self._catalog, self._kept_days = catalog, days
        self._days = catalog.get(Entry.QUERY_LOG, dict[str, _Day]) or {}
        self._changed = False

    def count(self, query: str, found: bool) -> None:
        query = " ".join(query.lower().split())[:_QUERY_CHARS]
        if query and self._kept_days:
            number = str(_today())
            day = self._days.get(number) or self._days.setdefault(number, _Day())
            _add(day.asked, query)
            if not found:
                _add(day.without_hits, query)
            self._changed = True

    def report(self) -> QueryLog:
        self._expire()
        asked = sum((Counter(day.asked) for day in self._days.values()), Counter[str]())
        missed = sum((Counter(day.without_hits) for day in self._days.values()), Counter[str]())
        return QueryLog(self._kept_days, asked.most_common(_SHOWN), missed.most_common(_SHOWN))

    def run(self) -> None:
        while True:
            self.save()
            gevent.sleep(_SAVE_SECONDS)

    def save(self) -> None:
        self._expire()
        if self._changed:
            self._changed = False
            try:
                self._catalog.put(Entry.QUERY_LOG, self._days)
            except ShoalError:
                self._changed = True

    def _expire(self) -> None:
        for number in [day for day in self._days if int(day) <= _today() - self._kept_days]:
            del self._days[number]
            self._changed = True


def _add(counts: dict[str, int], query: str) -> None:
    if query not in counts and len(counts) >= _QUERIES_A_DAY:
        for rare, _ in Counter(counts).most_common()[_QUERIES_A_DAY // 2 :]:
            del counts[rare]
    counts[query] = counts.get(query, 0) + 1


def _today() -> int:
    return int(time.time() // 86400)
