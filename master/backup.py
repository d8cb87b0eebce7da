"""Backups: the sources, their URLs and their pages, in pieces that fit any layout.

The index is left out, since a restore builds it from the pages.
"""

import os
from collections.abc import Iterator
from typing import Any

import gevent
from msgspec import Struct

from common.codec import pack, unpack
from common.errors import ConflictError, InvalidError, UnavailableError
from common.messages.api import Tuning
from common.messages.transfer import Piece
from common.page import Page
from common.sql import blobs
from common.sql.database import read_counters, write_counters
from common.tasks import Event
from master.catalog import Entry
from master.cluster.shards import Shards
from master.crawl import ledger
from master.crawl.ledger import Row
from master.crawl.sources import Record, Sources, save_record
from master.searching import Searching

# 1: the first release.
BACKUP_VERSION = 1
_PATIENCE_SECONDS = 30.0


class _Head(Struct, tag="head"):
    sign_in_required: bool
    tuning: Tuning


class _Rows(Struct, tag="rows"):
    source: int
    rows: list[Row]


class _Pages(Struct, tag="pages"):
    pages: list[Page]


class _End(Struct, tag="end"):
    # Last, so that nothing is crawled until all that it refers to is back.
    sources: list[Record]


_Content = _Head | _Rows | _Pages | _End


class _Restoring(Struct):
    backup: bytes
    done: bool = False


class _Run:
    """A backup under way. Writes wait for as long as its reader keeps asking."""

    def __init__(self, shards: Shards, contents: Iterator[_Content]) -> None:
        self.name = os.urandom(8)
        self.cursor, self.piece = b"", Piece(b"", self.name + bytes(8))
        self.contents = contents
        self.holding, self.asked, self.over = Event(), Event(), False
        self.busy = True
        gevent.spawn(self._hold, shards)

    def _hold(self, shards: Shards) -> None:
        with shards.gate.holding():
            self.holding.set()
            while not self.over and (self.asked.wait(_PATIENCE_SECONDS) or self.busy):
                self.asked.clear()
            self.over = True


class Backups:
    def __init__(self, sources: Sources, shards: Shards, searching: Searching) -> None:
        self._sources, self._shards, self._searching = sources, shards, searching
        self._catalog = sources.catalog
        self._runs: dict[bytes, _Run] = {}
        self._restoring = self._catalog.get(Entry.RESTORING, _Restoring)

    @property
    def problem(self) -> str:
        if self._restoring and not self._restoring.done:
            return "A restore has not finished. Wait for it, or run `shoal restore` again."
        return ""

    def next_piece(self, cursor: bytes) -> Piece:
        if not cursor:
            self._runs = {name: run for name, run in self._runs.items() if not run.over}
            run = _Run(self._shards, self._contents())
            self._runs[run.name] = run
        elif (known := self._runs.get(cursor[:8])) and cursor == known.cursor:
            return known.piece  # Its reply was lost.
        elif known and cursor == known.piece.cursor and not known.over and not known.busy:
            run = known
        else:
            raise ConflictError("The backup was interrupted, so it is not whole. Run it again.")
        run.busy = True
        try:
            run.holding.wait()
            content = next(run.contents)
        except UnavailableError as error:
            run.over = True
            raise ConflictError(f"The backup failed. {error}") from error
        finally:
            run.busy = False
            run.asked.set()
        run.over |= isinstance(content, _End)
        following = None if isinstance(content, _End) else run.name + os.urandom(8)
        run.cursor, run.piece = (
            cursor,
            Piece(pack((BACKUP_VERSION, run.name, pack(content))), following),
        )
        return run.piece

    def restore(self, data: bytes) -> None:
        version, name, packed = unpack(data, tuple[int, bytes, bytes])
        if version > BACKUP_VERSION:
            raise InvalidError(
                f"The backup has format {version}, and this release reads up to {BACKUP_VERSION}. "
                "Upgrade Shoal."
            )
        any_content: Any = _Content
        content = unpack(packed, any_content)
        if isinstance(content, _Head):
            self._begin_restoring(name, content)
        elif self._restoring == _Restoring(name, done=True) and isinstance(content, _End):
            return
        elif self._restoring != _Restoring(name):
            raise ConflictError("That piece belongs to no restore under way. Run it again.")
        elif isinstance(content, _Rows):
            with self._catalog.transaction() as sql:
                ledger.save(sql, content.source, content.rows)
        elif isinstance(content, _Pages):
            with self._shards.gate.writing():
                self._shards.store(content.pages)
        else:
            self._finish_restoring(name, content.sources)

    def _contents(self) -> Iterator[_Content]:
        if self.problem:
            raise UnavailableError(self.problem)
        with self._sources.locked():
            records = [crawl.record for crawl in self._sources.crawls.values()]
        yield _Head(self._searching.sign_in_required, self._searching.tuning)
        for record in records:
            for rows in ledger.scan(self._catalog, record.source.id):
                yield _Rows(record.source.id, rows)
        cursor: int | None = 0
        while cursor is not None:
            batch = self._shards.batch_from(cursor)
            yield _Pages(batch.pages)
            cursor = batch.cursor
        yield _End(records)

    def _begin_restoring(self, name: bytes, head: _Head) -> None:
        with self._sources.locked():
            if self._sources.crawls:
                raise ConflictError(
                    "This cluster already has sources. Restore into a new one, or remove them."
                )
            if self.problem and self._restoring != _Restoring(name):
                raise ConflictError(
                    "Part of another backup is in this cluster. Finish that restore, "
                    "or restore into a new cluster."
                )
            self._restoring = _Restoring(name)
            self._catalog.put(Entry.RESTORING, self._restoring)
        if head.sign_in_required:
            self._searching.require_sign_in(True)
        self._searching.tune(head.tuning)

    def _finish_restoring(self, name: bytes, records: list[Record]) -> None:
        with self._sources.locked():
            with self._sources.transaction() as sql:
                counters = read_counters(sql)
                newest = max([counters.get("source", 0), *(r.source.id for r in records)])
                write_counters(sql, source=newest, aliases=counters.get("aliases", 0) + 1)
                for record in records:
                    save_record(sql, record)
                blobs.replace(sql, Entry.RESTORING, 0, pack(_Restoring(name, done=True)))
            self._restoring = _Restoring(name, done=True)
            self._sources.reload()
