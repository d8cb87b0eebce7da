"""A source's frontier, rebuilt from the ledger whenever it cannot be trusted.

Callers hold the sources' lock.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from common.tasks import Event
from common.urls import origin_of
from master.crawl import ledger
from master.crawl.frontier import NO_QUEUE, Frontier
from master.crawl.ledger import Row, State
from master.crawl.sources import Crawl, Sources


class Queues:
    def __init__(self, sources: Sources, frontier: Frontier) -> None:
        self.has_work = Event()
        self._sources, self._frontier = sources, frontier

    @contextmanager
    def changing(self, crawl: Crawl) -> Iterator[None]:
        """Change the frontier and then the ledger. If either fails, they may disagree."""
        try:
            self._build(crawl)
            yield
        except BaseException:
            crawl.queue_built = False
            self._sources.needs_upkeep.set()
            raise

    def build(self, crawl: Crawl) -> None:
        with self.changing(crawl):
            pass

    def add(self, crawl: Crawl, ids: Mapping[str, Sequence[int]]) -> set[int]:
        new = self._frontier.add(crawl.source.id, ids)
        for origin, group in ids.items():
            if origin != NO_QUEUE and not new.isdisjoint(group):
                self._announce(crawl, origin)
        return new

    def requeue(self, crawl: Crawl, rows: Iterable[Row]) -> None:
        for origin, ids in _by_origin(rows).items():
            self._frontier.requeue(crawl.source.id, origin, ids)
            self._announce(crawl, origin)

    def take(self, crawl: Crawl, origin: str, count: int) -> list[Row]:
        ids = self._frontier.take(crawl.source.id, origin, count)
        crawl.origins.pop(origin, None)
        if len(ids) == count:
            crawl.origins[origin] = None
        with self._sources.catalog.reading() as sql:
            rows = ledger.find(sql, crawl.source.id, ids)
        # The frontier is only a hint: it can hold a URL twice, or one that an earlier round did.
        wanted = (rows[key] for key in dict.fromkeys(ids) if key in rows)
        return [row for row in wanted if row.state == State.QUEUED and row.id not in crawl.leased]

    def drop(self, crawl: Crawl) -> None:
        crawl.queue_built, crawl.origins = False, {}
        self._frontier.drop(crawl.source.id)

    def _build(self, crawl: Crawl) -> None:
        self._sources.count(crawl)
        if crawl.queue_built:
            return
        crawl.origins = {}
        self._frontier.reset(crawl.source.id)
        where = "state = ?", (int(State.QUEUED),)
        for rows in ledger.scan(self._sources.catalog, crawl.source.id, *where):
            self.add(crawl, _by_origin(row for row in rows if row.id not in crawl.leased))
        crawl.queue_built = True
        self.has_work.set()

    def _announce(self, crawl: Crawl, origin: str) -> None:
        crawl.origins.setdefault(origin)
        self.has_work.set()


def _by_origin(rows: Iterable[Row]) -> dict[str, list[int]]:
    ids = defaultdict(list)
    for row in rows:
        ids[origin_of(row.url)].append(row.id)
    return ids
