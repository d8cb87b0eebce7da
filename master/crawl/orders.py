"""What the operator asks of sources: add, read, pause, recrawl and remove."""

import time
from contextlib import suppress

import gevent
from msgspec.structs import replace

from common.errors import ConflictError, InvalidError, NotFoundError, UnavailableError
from common.messages.api import AddSite, Pause, Recrawl, SourceStatus
from common.messages.transfer import BeginReading, FinishReading, Reading, Upload
from common.scope import Scope
from common.secret import renewed
from common.source import Source
from common.urls import normalise, url_id
from master.cluster.shards import Shards
from master.crawl import ledger
from master.crawl.dispatch import Dispatcher
from master.crawl.intake import check
from master.crawl.ledger import Row, State
from master.crawl.rounds import Rounds
from master.crawl.sources import Crawl, Record, Sources

_READING_SECONDS = 90.0
_REMOVAL_PATIENCE_SECONDS = 5.0


class Orders:
    def __init__(
        self, sources: Sources, dispatcher: Dispatcher, rounds: Rounds, shards: Shards, secret: str
    ) -> None:
        self._sources, self._dispatcher = sources, dispatcher
        self._rounds, self._shards, self._secret = rounds, shards, secret

    def find(self, name: str) -> Crawl:
        """Return the source with this id or seed, as typed."""
        name = name.strip()
        typed = [
            name,
            name.rstrip("/"),
            *(normalise(s + name) for s in ("", "https://", "http://")),
        ]
        crawls = self._sources.crawls.values()
        for spelling in filter(None, typed):
            for crawl in crawls:
                if spelling in (str(crawl.source.id), crawl.source.seed):
                    return crawl
        raise NotFoundError(f"No source has the seed {name[:200]}. `shoal status` lists them.")

    def add_site(self, request: AddSite) -> SourceStatus:
        if normalise(request.seed) != request.seed or not request.seed.startswith("http"):
            raise InvalidError("A site's seed is an http or https URL.")
        new = Source(0, "site", request.seed, request.rules, request.reach, sealed=request.sealed)
        with self._rounds.steering:
            crawl = self._existing(new)
            if crawl is None:
                seed = Row(url_id(new.seed), url=new.seed)
                return self._create(Record(new, signs_in=request.credentials), [seed]).status()
            old = crawl.source
            sealed = renewed(self._secret, old.sealed, new.sealed)
            source = replace(old, rules=new.rules, reach=new.reach, sealed=sealed)
            changed = crawl.record.new_rules or new.rules != old.rules
            signs_in = request.credentials or crawl.record.signs_in
            record = Record(source, new_rules=changed, signs_in=signs_in)
            self._rounds.start(crawl, record, revive=True)
            return crawl.status()

    def pause(self, request: Pause) -> None:
        with self._rounds.steering, self._sources.locked():
            crawl = self.find(request.source)
            self._sources.update(crawl, record=replace(crawl.record, paused=request.paused))
            if request.paused:
                self._dispatcher.recall(lambda loan: loan.crawl is crawl)
        self._sources.needs_upkeep.set()

    def recrawl(self, request: Recrawl) -> list[SourceStatus]:
        with self._rounds.steering:
            every = self._sources.crawls.values()
            crawls = [self.find(request.source)] if request.source else list(every)
            if request.confirm:
                crawls = [crawl for crawl in crawls if crawl.held_back]
            elif not request.source:
                crawls = [c for c in crawls if c.source.kind == "site" and not c.record.paused]
            for crawl in crawls:
                self._confirm(crawl) if request.confirm else self._revisit(crawl)
            return [crawl.status() for crawl in crawls]

    def remove(self, target: str) -> str:
        with self._rounds.steering, self._sources.locked():
            try:
                crawls = [self.find(target)]
            except NotFoundError:
                crawls, removed = self._remove_page(target), f"the page {target.strip()}"
            else:
                self._sources.update(crawls[0], record=replace(crawls[0].record, removing=True))
                removed = f"the source {crawls[0].source.seed}"
        self._sources.needs_upkeep.set()
        # It is on record now, and happens whatever follows. A small one is gone when we answer.
        deadline = time.monotonic() + _REMOVAL_PATIENCE_SECONDS
        while any(map(self._is_removing, crawls)) and time.monotonic() < deadline:
            gevent.sleep(0.02)
        return removed

    def begin_reading(self, request: BeginReading) -> Reading:
        new = Source(0, request.kind, request.seed, request.rules)
        Scope(new)  # Refuses a bad base URL before anything is stored.
        with self._rounds.steering, self._sources.locked():
            if crawl := self._existing(new):
                source = replace(new, id=crawl.source.id, round=crawl.source.round + 1)
                self._sources.update(crawl, record=Record(source, whole_round=False))
            else:
                crawl = self._create(Record(new), [])
            reading = Reading(crawl.source.id, crawl.source.round)
            self._being_read(reading)
            return reading

    def upload(self, request: Upload) -> None:
        check(request.outcomes)
        intake, outcomes = self._dispatcher.intake, request.outcomes
        self._being_read(request.reading)
        if not outcomes:
            return
        with self._shards.gate.writing():
            with self._sources.locked():
                intake.expect_files(self._being_read(request.reading), outcomes)
            self._shards.store(outcome.page for outcome in outcomes if outcome.page)
            with self._sources.locked():
                intake.record_files(self._being_read(request.reading), outcomes)

    def finish_reading(self, request: FinishReading) -> SourceStatus:
        with self._rounds.steering:
            with self._sources.locked():
                crawl = self._being_read(request.reading)
                if request.complete and crawl.source.kind == "folder":
                    self._doom_missing_files(crawl)
                crawl.reading_until = 0.0
            self._rounds.tend(crawl.source.id)
            return crawl.status()

    def _existing(self, new: Source) -> Crawl | None:
        with self._sources.locked():
            for crawl in self._sources.crawls.values():
                if (crawl.source.kind, crawl.source.seed) == (new.kind, new.seed):
                    if crawl.record.removing:
                        raise UnavailableError("That source is still being removed. Try again.")
                    return crawl
        return None

    def _create(self, record: Record, rows: list[Row]) -> Crawl:
        with self._sources.locked():
            source = replace(record.source, id=self._sources.next_id())
            return self._sources.create(replace(record, source=source), rows)

    def _revisit(self, crawl: Crawl) -> None:
        if crawl.source.kind != "site":
            command = "seed" if crawl.source.kind == "folder" else "import"
            raise ConflictError(f"Only `shoal {command} {crawl.source.seed}` can read that again.")
        if not crawl.record.removing:
            self._rounds.start(crawl, replace(crawl.record, paused=False))

    def _confirm(self, crawl: Crawl) -> None:
        with self._sources.locked():
            self._sources.update(crawl, record=replace(crawl.record, confirmed=True, paused=False))
            crawl.open = True
        self._sources.needs_upkeep.set()

    def _remove_page(self, text: str) -> list[Crawl]:
        url, found = normalise(text.strip()) or "", []
        for crawl in self._sources.crawls.values():
            self._sources.count(crawl)
            with self._sources.catalog.reading() as sql:
                rows = ledger.find(sql, crawl.source.id, [url_id(url)])
            for row in rows.values():
                self._dispatcher.withdraw(url)
                # Not held, even now: another source's sweep must not spare the page for this one.
                gone = Row(row.id, State.DOOMED, 0, "removed", url=url, depth=row.depth)
                self._sources.update(crawl, [replace(gone, parent=row.parent)], [row])
                found.append(crawl)
        if not found:
            raise NotFoundError(f"{text[:200]} is neither a source nor a page that Shoal knows.")
        return found

    def _is_removing(self, crawl: Crawl) -> bool:
        sweeping = crawl.record.removing or crawl.tally[State.DOOMED, 0, "removed"] > 0
        return sweeping and crawl.source.id in self._sources.crawls

    def _being_read(self, reading: Reading) -> Crawl:
        with suppress(KeyError):
            crawl = self._sources.crawls[reading.source]
            if crawl.source.round == reading.round and not crawl.record.removing:
                crawl.open, crawl.reading_until = True, time.monotonic() + _READING_SECONDS
                return crawl
        raise ConflictError("The source was removed, or another command began to read it.")

    def _doom_missing_files(self, crawl: Crawl) -> None:
        self._sources.count(crawl)
        for rows in ledger.scan(self._sources.catalog, crawl.source.id):
            missing = [
                replace(row, state=State.DOOMED, reason=_why_missing(crawl, row), detail="")
                for row in rows
                if row.round != crawl.source.round and (row.held or row.reason != "deleted")
            ]
            self._sources.update(crawl, missing, rows)
        self._sources.update(crawl, record=replace(crawl.record, whole_round=True))


def _why_missing(crawl: Crawl, row: Row) -> str:
    return "excluded" if crawl.scope.refusal(row.url) else "deleted"
