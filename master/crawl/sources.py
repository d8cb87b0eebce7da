"""The sources: what the catalog keeps of each, and what the master knows while it runs."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from gevent.lock import RLock
from msgspec import Struct

from common.codec import pack, unpack
from common.messages.api import SourceStatus
from common.scope import Scope
from common.source import Source
from common.sql.base import Connection
from common.sql.database import read_counters, write_counters
from common.tasks import Event
from master.catalog import Catalog
from master.crawl import ledger
from master.crawl.ledger import Row, State, Tally
from master.crawl.traps import Traps


class Record(Struct, frozen=True):
    """A stored format."""

    source: Source
    paused: bool = False
    removing: bool = False
    whole_round: bool = True  # False for a visit to the pages that are due, or a partial listing.
    new_rules: bool = False  # In this round, pages that fall out of scope go.
    confirmed: bool = False  # The operator lets this round's removals go ahead.
    signs_in: bool = False  # Its secrets are more than a proxy.


class Crawl:
    def __init__(self, record: Record) -> None:
        self.record, self.scope = record, Scope(record.source)
        self.tally: Tally = Counter()
        self.open = True  # The round has not been wound up.
        self.counted = False  # The tally agrees with SQL.
        self.queue_built = False  # So does the frontier.
        self.origins: dict[str, None] = {}  # Those with a queue, longest unserved first.
        self.leased: set[int] = set()
        self.down: dict[str, tuple[str, str]] = {}  # Origins given up on, with reason and detail.
        self.traps = Traps()
        self.refusing = False  # None of the URLs last taken from the frontier was fetched.
        self.reading_until = 0.0
        self.fetched = 0  # In this round.
        self.held_back = 0  # Removals that wait for the operator's word.
        self.due_at = 0
        self.problem = ""

    @property
    def source(self) -> Source:
        return self.record.source

    @property
    def pages(self) -> int:
        return sum(count for (_, held, _), count in self.tally.items() if held)

    @property
    def busy(self) -> bool:
        resting = self.record.paused and not self.leased
        removing = self.record.removing or self.tally[State.DOOMED, 0, "removed"] > 0
        return removing or not self.counted or (self.open and not resting)

    def count(self, state: State) -> int:
        return sum(count for kind, count in self.tally.items() if kind[0] == state)

    def status(self) -> SourceStatus:
        source, record = self.source, self.record
        outcomes: Counter[str] = Counter()
        for (_, _, reason), count in self.tally.items():
            outcomes[reason] += count
        return SourceStatus(
            id=source.id,
            seed=source.seed,
            kind=source.kind,
            state=(
                "removing"
                if record.removing
                else "paused"
                if record.paused
                else "crawling"
                if self.busy
                else "held"
                if self.held_back
                else "idle"
            ),
            pages=self.pages,
            queued=self.count(State.QUEUED) + self.count(State.WAITING),
            outcomes=dict((+outcomes).most_common()),
            problem=self.problem,
            rules=source.rules,
            has_credentials=record.signs_in,
        )


class Sources:
    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self.crawls: dict[int, Crawl] = {}
        self.alias_version = 0
        self.in_doubt = True  # A write failed, and may or may not have committed.
        self.needs_upkeep = Event()
        self.lock = RLock()
        with self.locked():
            pass

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the ledger, the tallies and the frontier still, and in agreement."""
        with self.lock:
            if self.in_doubt:
                self.reload()
            yield

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        try:
            with self.catalog.transaction() as sql:
                yield sql
        except BaseException:
            self.in_doubt = True
            self.needs_upkeep.set()
            raise

    def create(self, record: Record, rows: Sequence[Row] = ()) -> Crawl:
        """Add a source under the id that it has."""
        crawl = Crawl(record)
        with self.transaction() as sql:
            newest = max(read_counters(sql).get("source", 0), record.source.id)
            write_counters(sql, source=newest)
            save_record(sql, record)
            ledger.save(sql, record.source.id, rows)
        self.crawls[record.source.id] = crawl
        self.needs_upkeep.set()
        return crawl

    def next_id(self) -> int:
        with self.catalog.reading() as sql:
            return read_counters(sql).get("source", 0) + 1

    def update(
        self,
        crawl: Crawl,
        rows: Sequence[Row] = (),
        replaced: Iterable[Row] = (),
        record: Record | None = None,
    ) -> None:
        """Write rows, given what SQL holds of them now, and the source's record, together."""
        if not rows and not record:
            return
        written = {row.id for row in rows}
        old = [row for row in replaced if row.id in written]
        redirected = _aliases(rows) != _aliases(old)
        with self.transaction() as sql:
            ledger.save(sql, crawl.source.id, rows)
            if record:
                save_record(sql, record)
            if redirected:
                write_counters(sql, aliases=self.alias_version + 1)
        self.alias_version += redirected
        crawl.tally.update(row.kind for row in rows)
        crawl.tally.subtract(row.kind for row in old)
        if record:
            crawl.record, crawl.scope = record, Scope(record.source)

    def erase(self, crawl: Crawl, rows: Sequence[Row]) -> None:
        if not rows:
            return
        with self.transaction() as sql:
            ledger.erase(sql, crawl.source.id, [row.id for row in rows])
            write_counters(sql, aliases=self.alias_version + 1)
        self.alias_version += 1
        crawl.tally.subtract(row.kind for row in rows)

    def forget(self, crawl: Crawl) -> None:
        with self.transaction() as sql:
            sql.run("DELETE FROM sources WHERE id = ?", (crawl.source.id,))
        del self.crawls[crawl.source.id]

    def count(self, crawl: Crawl) -> None:
        if not crawl.counted:
            with self.catalog.reading() as sql:
                crawl.tally = ledger.tally(sql, crawl.source.id)
            crawl.counted = True

    def reload(self) -> None:
        with self.catalog.settled() as sql:
            self.alias_version = read_counters(sql).get("aliases", 0)
            rows = sql.run("SELECT id, data FROM sources ORDER BY id")
        known, self.crawls = self.crawls, {}
        for key, data in rows:
            record = unpack(data, Record)
            crawl = self.crawls[key] = known.get(key) or Crawl(record)
            crawl.record, crawl.scope = record, Scope(record.source)
            crawl.open, crawl.counted, crawl.queue_built = True, False, False
        self.in_doubt = False
        self.needs_upkeep.set()


def save_record(sql: Connection, record: Record) -> None:
    sql.run("REPLACE INTO sources VALUES (?, ?)", (record.source.id, pack(record)))


def _aliases(rows: Sequence[Row]) -> set[tuple[int, int]]:
    return {(row.id, row.target) for row in rows if row.target}
