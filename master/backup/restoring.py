"""Putting a backup into a cluster that has no sources. Any piece can be given twice."""

from msgspec import Struct

from common.codec import pack
from common.errors import ConflictError
from common.sql import blobs
from common.sql.database import read_counters, write_counters
from master.backup.pieces import End, Head, Pages, Rows, unpack_piece
from master.catalog import Entry
from master.cluster.shards import Shards
from master.crawl import ledger
from master.crawl.sources import Record, Sources, save_record
from master.searching import Searching


class _Progress(Struct):
    backup: bytes
    done: bool = False


class Restorer:
    def __init__(self, sources: Sources, shards: Shards, searching: Searching) -> None:
        self._sources, self._shards, self._searching = sources, shards, searching
        self._catalog = sources.catalog
        self._progress = self._catalog.get(Entry.RESTORING, _Progress)

    @property
    def problem(self) -> str:
        if self._progress and not self._progress.done:
            return "A restore has not finished. Wait for it, or run `shoal restore` again."
        return ""

    def take(self, data: bytes) -> None:
        backup, content = unpack_piece(data)
        if isinstance(content, Head):
            self._begin(backup, content)
        elif self._progress == _Progress(backup, done=True) and isinstance(content, End):
            return
        elif self._progress != _Progress(backup):
            raise ConflictError("That piece belongs to no restore under way. Run it again.")
        elif isinstance(content, Rows):
            with self._catalog.transaction() as sql:
                ledger.save(sql, content.source, content.rows)
        elif isinstance(content, Pages):
            with self._shards.gate.writing():
                self._shards.store(content.pages)
        else:
            self._finish(backup, content.sources)

    def _begin(self, backup: bytes, head: Head) -> None:
        with self._sources.locked():
            if self._sources.crawls:
                raise ConflictError(
                    "This cluster already has sources. Restore into a new one, or remove them."
                )
            if self.problem and self._progress != _Progress(backup):
                raise ConflictError(
                    "Part of another backup is in this cluster. Finish that restore, "
                    "or restore into a new cluster."
                )
            self._progress = _Progress(backup)
            self._catalog.put(Entry.RESTORING, self._progress)
        if head.sign_in_required:
            self._searching.require_sign_in(True)
        self._searching.tune(head.tuning)

    def _finish(self, backup: bytes, records: list[Record]) -> None:
        done = _Progress(backup, done=True)
        with self._sources.locked():
            with self._sources.transaction() as sql:
                counters = read_counters(sql)
                newest = max([counters.get("source", 0), *(r.source.id for r in records)])
                write_counters(sql, source=newest, aliases=counters.get("aliases", 0) + 1)
                for record in records:
                    save_record(sql, record)
                blobs.replace(sql, Entry.RESTORING, 0, pack(done))
            self._progress, self._sources.in_doubt = done, True
            self._sources.reload()
