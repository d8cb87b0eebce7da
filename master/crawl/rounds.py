"""Starting a round of a crawl, winding one up, and taking pages away.

Each step can be cut off and done again: what is left to do is plain from the ledger.
"""

import logging
import time
from collections.abc import Callable, Iterator

import gevent
from gevent.lock import RLock
from msgspec.structs import replace

from common.errors import ShoalError
from common.tasks import Event
from master.cluster.shards import Shards
from master.crawl import ledger, policy, why
from master.crawl.dispatch import Dispatcher
from master.crawl.ledger import Row, State
from master.crawl.queues import Queues
from master.crawl.sources import Crawl, Record, Sources
from master.crawl.traps import Traps

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.5
# This many removals among the pages that were due call for a look at all the others.
_SUSPECT_REMOVALS = 10
_MAX_HOPS = 10
_DOOMED = ("state = ?", (int(State.DOOMED),))


class Rounds:
    def __init__(
        self, sources: Sources, queues: Queues, dispatcher: Dispatcher, shards: Shards, ended: Event
    ) -> None:
        self._sources, self._queues = sources, queues
        self._dispatcher, self._shards = dispatcher, shards
        # Taken before the gate, which is taken before the sources' lock.
        self.steering = RLock()
        self._ended = ended
        self.problem = ""

    def run(self) -> None:
        while True:
            self._sources.needs_upkeep.clear()
            self._dispatcher.tidy()
            problem = ""
            for key in list(self._sources.crawls) or [0]:  # With none, a doubt may be left.
                try:
                    self.tend(key)
                except ShoalError as error:
                    problem = f"The crawl waits. {error}"
            self.problem = problem
            if problem:
                log.warning("%s", problem)
                gevent.sleep(_TICK_SECONDS / 2)
            self._sources.needs_upkeep.wait(_TICK_SECONDS)

    def tend(self, source: int) -> None:
        """Do whatever the source is ready for."""
        with self.steering:
            with self._sources.locked():
                crawl = self._sources.crawls.get(source)
                if crawl is None:
                    return
                self._sources.count(crawl)
            if crawl.record.removing:
                self._remove(crawl)
                return
            if crawl.tally[State.DOOMED, 0, "removed"]:
                self._sweep(crawl, "state = ? AND reason = ?", (int(State.DOOMED), b"removed"))
            if crawl.record.paused:
                return
            if not crawl.open and crawl.due_at and crawl.due_at <= time.time():
                self._start_due(crawl)
            if crawl.open and self._is_drained(crawl):
                self._wind_up(crawl)

    def start(self, crawl: Crawl, record: Record, *, revive: bool = False) -> None:
        """Visit every URL again. `revive` includes those that were removed or looked like traps."""
        skipped = () if revive else ("removed", "trap")

        def requeued(row: Row) -> Row | None:
            if row.turned_down or row.reason in skipped:
                return None
            # New rules need each page's links again, which a 304 would not bring.
            return replace(row, etag="", modified="") if record.new_rules else row

        self._begin(crawl, replace(record, whole_round=True), requeued)

    def _start_due(self, crawl: Crawl) -> None:
        # Pages that are nearly due come along, so that rounds are few and large.
        soon = time.time() + min(crawl.source.rules.recrawl_hours * 3600 / 4, 6 * 3600)
        record = replace(crawl.record, whole_round=False)
        self._begin(crawl, record, lambda row: row if 0 < row.next_at <= soon else None)

    def _begin(self, crawl: Crawl, record: Record, choose: Callable[[Row], Row | None]) -> None:
        self._dispatcher.recall(lambda loan: loan.crawl is crawl)
        source = replace(record.source, round=crawl.source.round + 1)
        with self._sources.locked():
            crawl.open, crawl.queue_built, crawl.held_back = True, False, False
            crawl.down, crawl.traps = {}, Traps()
            self._sources.count(crawl)
            self._sources.update(crawl, record=replace(record, source=source, confirmed=False))
            for rows in ledger.scan(self._sources.catalog, source.id):
                if record.new_rules and (stale := [row for row in rows if row.turned_down]):
                    self._sources.erase(crawl, stale)
                chosen = filter(None, map(choose, rows))
                self._change(crawl, rows, [replace(r, state=State.QUEUED, tries=0) for r in chosen])
        self._sources.needs_upkeep.set()

    def _is_drained(self, crawl: Crawl) -> bool:
        with self._sources.locked():
            self._sources.count(crawl)
            if not crawl.count(State.QUEUED) and crawl.count(State.WAITING):
                for rows in self._scan(crawl, "state = ?", (int(State.WAITING),)):
                    crawl.queue_built = False
                    self._change(crawl, rows, [replace(row, state=State.QUEUED) for row in rows])
            if crawl.count(State.QUEUED):
                # Work that is neither queued nor leased was lost by Redis.
                crawl.queue_built &= bool(crawl.origins or crawl.leased)
                self._queues.build(crawl)
                return False
        return not crawl.leased and time.monotonic() > crawl.reading_until

    def _wind_up(self, crawl: Crawl) -> None:
        record = crawl.record
        if not record.whole_round and policy.doubtful_removals(crawl.tally) >= _SUSPECT_REMOVALS:
            self.start(crawl, record)
            return
        crawl.held_back = not record.confirmed and policy.needs_confirmation(
            crawl.tally, crawl.pages, crawl.source
        )
        if crawl.count(State.DOOMED) and not crawl.held_back:
            self._sweep(crawl, *_DOOMED)
        with self._sources.locked():
            if record.new_rules or record.confirmed:
                ended = replace(crawl.record, new_rules=False, confirmed=False)
                self._sources.update(crawl, record=ended)
            with self._sources.catalog.reading() as sql:
                crawl.due_at = ledger.next_due(sql, crawl.source.id)
                crawl.problem = why.problem_of(sql, crawl)
            if crawl.queue_built:
                self._queues.drop(crawl)
            # A failed write elsewhere, or a new upload, may have opened it again meanwhile.
            crawl.open = not crawl.counted or time.monotonic() < crawl.reading_until
        self._ended.set()

    def _sweep(self, crawl: Crawl, where: str, params: tuple[int | bytes, ...]) -> None:
        for candidates in self._scan(crawl, where, params):
            with self._shards.gate.holding(), self._sources.locked():
                self._sources.count(crawl)
                with self._sources.catalog.reading() as sql:
                    now = ledger.find(sql, crawl.source.id, [row.id for row in candidates])
                rows = [row for row in now.values() if row.state == State.DOOMED]
                staying = self._not_yet_replaced(crawl, rows)
                self._delete_pages(crawl, [row.id for row in rows if row.id not in staying])
                if any(row.reason == "removed" for row in rows):
                    self._shards.scrub()
                done = [replace(r, state=State.DONE, held=int(r.id in staying)) for r in rows]
                self._change(crawl, rows, done)

    def _not_yet_replaced(self, crawl: Crawl, rows: list[Row]) -> set[int]:
        """Return the moved pages whose redirects do not end at an indexed page."""
        leads = {row.id: row.target for row in rows if row.held and row.reason == "moved"}
        with self._sources.catalog.reading() as sql:
            for _ in range(_MAX_HOPS):
                targets = ledger.find(sql, crawl.source.id, list(leads.values()))
                for key, target in list(leads.items()):
                    if (row := targets.get(target)) and row.target:
                        leads[key] = row.target
                    elif row and row.held and row.state == State.DONE:
                        del leads[key]
        return set(leads)

    def _remove(self, crawl: Crawl) -> None:
        self._dispatcher.recall(lambda loan: loan.crawl is crawl)
        for rows in ledger.scan(self._sources.catalog, crawl.source.id):
            with self._shards.gate.holding(), self._sources.locked():
                self._delete_pages(crawl, [row.id for row in rows])
                self._sources.erase(crawl, rows)
        self._shards.scrub()
        with self._sources.locked():
            if crawl.source.kind == "site":
                self._queues.drop(crawl)
            self._sources.forget(crawl)
        self._ended.set()

    def _delete_pages(self, crawl: Crawl, ids: list[int]) -> None:
        """Also for rows that hold no page: one may have been stored just before a crash."""
        others = [key for key, other in self._sources.crawls.items() if other is not crawl]
        with self._sources.catalog.reading() as sql:
            shared = ledger.held_by(sql, others, ids)
        self._shards.delete(key for key in ids if key not in shared)

    def _scan(
        self, crawl: Crawl, where: str, params: tuple[int | bytes, ...]
    ) -> Iterator[list[Row]]:
        return ledger.scan(self._sources.catalog, crawl.source.id, where, params)

    def _change(self, crawl: Crawl, old: list[Row], new: list[Row]) -> None:
        if new:
            self._sources.update(crawl, new, {row.id: row for row in old})
