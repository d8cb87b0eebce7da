"""Taking pages away. The intent is in the ledger first, so each step can be done again."""

from collections import Counter

from msgspec.structs import replace

from master.cluster.shards import Shards
from master.crawl import ledger
from master.crawl.ledger import Row, State
from master.crawl.sources import Crawl, Sources

_DOOMED = int(State.DOOMED)
# The operator's word, and a move, which is judged by where it leads.
_DELIBERATE = ("excluded", "moved")


class Removals:
    def __init__(self, sources: Sources, shards: Shards) -> None:
        self._sources, self._shards = sources, shards
        self._catalog = sources.catalog

    def doubtful(self, crawl: Crawl) -> int:
        """Count the pages that are to go on the word of a site or a folder, which may be broken."""
        count = sum(
            rows
            for (state, held, reason), rows in crawl.tally.items()
            if state == State.DOOMED and held and reason not in _DELIBERATE
        )
        if crawl.tally[State.DOOMED, 1, "moved"]:
            # Many pages that lead to one have not moved: the site sends everything there.
            ends: Counter[int] = Counter()
            where = "state = ? AND held = 1 AND reason = ?", (_DOOMED, b"moved")
            for moved in ledger.scan(self._catalog, crawl.source.id, *where):
                with self._catalog.reading() as sql:
                    found = ledger.redirect_ends(sql, crawl.source.id, moved)
                ends.update(end.id for end in found.values() if _is_indexed(end))
            count += ends.total() - len(ends)
        return count

    def sweep(self, crawl: Crawl) -> None:
        """Carry out the removals of a round that has ended."""
        for candidates in ledger.scan(self._catalog, crawl.source.id, "state = ?", (_DOOMED,)):
            with self._shards.gate.holding(), self._sources.locked():
                rows = [r for r in self._still_doomed(crawl, candidates) if r.reason != "removed"]
                moved = [row for row in rows if row.held and row.reason == "moved"]
                with self._catalog.reading() as sql:
                    ends = ledger.redirect_ends(sql, crawl.source.id, moved)
                # A moved page stays until its redirects end at one that is indexed.
                staying = {row.id for row in moved if not _is_indexed(ends.get(row.id))}
                self._delete_pages(crawl, [row.id for row in rows if row.id not in staying])
                done = [replace(r, state=State.DONE, held=int(r.id in staying)) for r in rows]
                self._sources.update(crawl, done, rows)

    def sweep_withdrawn(self, crawl: Crawl) -> None:
        """Carry out the operator's removals of single pages."""
        where = "state = ? AND reason = ?", (_DOOMED, b"removed")
        for candidates in ledger.scan(self._catalog, crawl.source.id, *where):
            with self._shards.gate.holding(), self._sources.locked():
                self._delete_pages(crawl, [row.id for row in self._still_doomed(crawl, candidates)])
            self._shards.scrub()
            with self._sources.locked():
                rows = self._still_doomed(crawl, candidates)
                self._sources.update(crawl, [replace(row, state=State.DONE) for row in rows], rows)

    def erase_some(self, crawl: Crawl) -> bool:
        """Take one batch of a source's pages and rows away. Say whether all have gone."""
        with self._shards.gate.holding(), self._sources.locked():
            with self._catalog.reading() as sql:
                rows = ledger.batch(sql, crawl.source.id)
            if rows:
                if crawl.source.sealed:
                    self._unshare(crawl, [row.id for row in rows if row.held])
                self._delete_pages(crawl, [row.id for row in rows])
                self._sources.erase(crawl, rows)
        if len(rows) == ledger.BATCH_ROWS:
            return False
        self._shards.scrub()
        return True

    def _still_doomed(self, crawl: Crawl, rows: list[Row]) -> list[Row]:
        self._sources.count(crawl)
        with self._catalog.reading() as sql:
            now = ledger.find(sql, crawl.source.id, [row.id for row in rows])
        return [row for row in now.values() if row.state == State.DOOMED]

    def _holders(self, crawl: Crawl, ids: list[int]) -> list[tuple[int, int]]:
        others = [key for key, other in self._sources.crawls.items() if other is not crawl]
        with self._catalog.reading() as sql:
            return ledger.held_by(sql, others, ids)

    def _delete_pages(self, crawl: Crawl, ids: list[int]) -> None:
        """Also for rows that hold no page: one may have been stored just before a crash."""
        shared = {key for _, key in self._holders(crawl, ids)}
        self._shards.delete(key for key in ids if key not in shared)

    def _unshare(self, crawl: Crawl, ids: list[int]) -> None:
        """The stored copy may be the signed-in one, so other sources must fetch their own."""
        for source in {source for source, _ in self._holders(crawl, ids)}:
            other = self._sources.crawls[source]
            self._sources.count(other)
            with self._catalog.reading() as sql:
                rows = [row for row in ledger.find(sql, source, ids).values() if row.held]
            state = State.QUEUED if other.source.kind == "site" else State.DONE
            lost = [
                replace(r, state=state, held=0, reason="queued", etag="", modified="") for r in rows
            ]
            other.open, other.queue_built = True, False
            self._sources.update(other, lost, rows)


def _is_indexed(row: Row | None) -> bool:
    return row is not None and bool(row.held) and row.state == State.DONE and not row.target
