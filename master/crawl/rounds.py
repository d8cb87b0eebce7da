"""Starting a round of a crawl, and winding one up.

Each step can be cut off and done again: what is left to do is plain from the ledger.
"""

import logging
import time
from contextlib import nullcontext

import gevent
from gevent.lock import RLock
from msgspec.structs import replace

from common.errors import ShoalError
from common.sql.base import Params
from common.tasks import Event
from master.cluster.shards import Shards
from master.crawl import ledger, policy, why
from master.crawl.dispatch import Dispatcher
from master.crawl.ledger import State
from master.crawl.queues import Queues
from master.crawl.removals import Removals
from master.crawl.sources import Crawl, Record, Sources
from master.crawl.traps import Traps

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.5


class Rounds:
    def __init__(
        self, sources: Sources, queues: Queues, dispatcher: Dispatcher, shards: Shards, ended: Event
    ) -> None:
        self._sources, self._queues = sources, queues
        self._dispatcher, self._gate = dispatcher, shards.gate
        self._removals = Removals(sources, shards)
        # Taken before the gate, which is taken before the sources' lock.
        self.steering = RLock()
        self._ended = ended
        self.problem = ""

    def run(self) -> None:
        while True:
            self._sources.needs_upkeep.clear()
            self._dispatcher.tidy()
            problem, now = "", time.time()
            crawls = self._sources.crawls.values()
            ready = [crawl.source.id for crawl in crawls if crawl.busy or 0 < crawl.due_at <= now]
            for key in ready or [0] * self._sources.in_doubt:
                try:
                    self.tend(key)
                except ShoalError as error:
                    problem = f"The crawl waits. {error}"
            self.problem = problem
            if problem:
                log.warning("%s", problem)
            # Whoever waits to steer gets a turn.
            gevent.sleep(_TICK_SECONDS / 2 if problem else 0.001)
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
                self._removals.sweep_withdrawn(crawl)
                self._ended.set()
            if crawl.record.paused:
                return
            if not crawl.open and 0 < crawl.due_at <= time.time():
                # Pages that are nearly due come along, so that rounds are few and large.
                soon = int(time.time() + min(crawl.source.rules.recrawl_hours / 4, 6) * 3600)
                record = replace(crawl.record, whole_round=False)
                self._begin(crawl, record, "next_at BETWEEN 1 AND ?", (soon,))
            if crawl.open and self._is_drained(crawl):
                self._wind_up(crawl)

    def start(self, crawl: Crawl, record: Record, *, revive: bool = False) -> None:
        """Visit every URL again. `revive` includes those that were removed or looked like traps."""
        skipped = (b"", b"") if revive else (b"removed", b"trap")
        # A page on its way to a shard must reach the ledger, or new rules could not remove it.
        with self._gate.holding() if record.new_rules else nullcontext():
            self._begin(crawl, replace(record, whole_round=True), "reason NOT IN (?, ?)", skipped)

    def _begin(self, crawl: Crawl, record: Record, where: str, params: Params) -> None:
        source = replace(record.source, round=crawl.source.round + 1)
        with self._sources.locked():
            self._dispatcher.recall(lambda loan: loan.crawl is crawl)
            crawl.open, crawl.queue_built, crawl.held_back = True, False, 0
            crawl.down, crawl.traps, crawl.fetched = {}, Traps(), 0
            self._sources.count(crawl)
            self._sources.update(crawl, record=replace(record, source=source, confirmed=False))
            for rows in ledger.scan(self._sources.catalog, source.id, where, params):
                old = [row for row in rows if not row.turned_down]
                new = [replace(row, state=State.QUEUED, tries=0) for row in old]
                if record.new_rules:
                    # They need each page's links again, which a 304 would not bring.
                    new = [replace(row, etag="", modified="") for row in new]
                    self._sources.erase(crawl, [row for row in rows if row.turned_down])
                self._sources.update(crawl, new, old)
        self._sources.needs_upkeep.set()

    def _is_drained(self, crawl: Crawl) -> bool:
        with self._sources.locked():
            self._sources.count(crawl)
            if not crawl.count(State.QUEUED) and crawl.count(State.WAITING):
                crawl.queue_built = False
                self._change_all(crawl, "state = ?", (int(State.WAITING),), state=State.QUEUED)
            if crawl.count(State.QUEUED):
                # Work that is neither queued nor leased was lost by Redis.
                crawl.queue_built &= bool(crawl.origins or crawl.leased)
                self._queues.build(crawl)
                return False
        return not crawl.leased and time.monotonic() > crawl.reading_until

    def _wind_up(self, crawl: Crawl) -> None:
        record, source = crawl.record, crawl.source
        if not record.whole_round and crawl.tally[State.DOOMED, 1, "deleted"]:
            # The folder was not listed to its end, so nothing shows that these files are gone.
            where = "state = ? AND held = 1 AND reason = ?", (int(State.DOOMED), b"deleted")
            with self._sources.locked():
                self._change_all(crawl, *where, state=State.DONE, reason="indexed")
        doubtful = self._removals.doubtful(crawl)
        partial = source.kind == "site" and not record.whole_round
        if partial and policy.needs_whole_round(doubtful, crawl.fetched):
            self.start(crawl, record)
            return
        unsure = policy.needs_confirmation(doubtful, crawl.tally, crawl.pages)
        crawl.held_back = doubtful if unsure and not record.confirmed else 0
        if crawl.count(State.DOOMED) and not crawl.held_back:
            self._removals.sweep(crawl)
        with self._sources.locked():
            if record.new_rules or record.confirmed:
                ended = replace(crawl.record, new_rules=False, confirmed=False)
                self._sources.update(crawl, record=ended)
            with self._sources.catalog.reading() as sql:
                crawl.due_at = ledger.next_due(sql, source.id) if source.kind == "site" else 0
                crawl.problem = why.problem_of(sql, crawl)
            if crawl.queue_built:
                self._queues.drop(crawl)
            # A failed write elsewhere, or a new upload, may have opened it again meanwhile.
            crawl.open = not crawl.counted or time.monotonic() < crawl.reading_until
            crawl.traps = crawl.traps if crawl.open else Traps()
        self._ended.set()

    def _remove(self, crawl: Crawl) -> None:
        self._dispatcher.recall(lambda loan: loan.crawl is crawl)
        if self._removals.erase_some(crawl):
            with self._sources.locked():
                if crawl.source.kind == "site":
                    self._queues.drop(crawl)
                self._sources.forget(crawl)
            self._ended.set()
        self._sources.needs_upkeep.set()

    def _change_all(self, crawl: Crawl, where: str, params: Params, **changes: object) -> None:
        for rows in ledger.scan(self._sources.catalog, crawl.source.id, where, params):
            self._sources.update(crawl, [replace(row, **changes) for row in rows], rows)
