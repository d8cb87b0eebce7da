"""Taking a backup. Writes wait for as long as its reader keeps asking."""

import os
from collections.abc import Iterator

import gevent

from common.errors import ConflictError, UnavailableError
from common.messages.transfer import Piece
from common.tasks import Event
from master.backup.pieces import Content, End, Head, Pages, Rows, pack_piece
from master.cluster.gate import Gate
from master.cluster.shards import Shards
from master.crawl import ledger
from master.crawl.sources import Sources
from master.searching import Searching

_PATIENCE_SECONDS = 30.0
_NAME_BYTES = 8


class _Run:
    def __init__(self, gate: Gate, contents: Iterator[Content]) -> None:
        self.name = os.urandom(_NAME_BYTES)
        self.over = False
        self._contents = contents
        self._cursor: bytes | None = None
        self._piece = Piece(b"", b"")
        self._holding, self._asked = Event(), Event()
        self._busy = False
        gevent.spawn(self._hold, gate)

    def piece_at(self, cursor: bytes) -> Piece:
        if cursor == self._cursor:
            return self._piece  # Its reply was lost.
        if cursor != self._piece.cursor or self.over or self._busy:
            raise _interrupted()
        self._busy = True
        try:
            self._holding.wait()
            content = next(self._contents)
            self.over = isinstance(content, End)
        except UnavailableError as error:
            self.over = True
            raise ConflictError(f"The backup failed. {error}") from error
        finally:
            self._busy = False
            self._asked.set()
        following = None if self.over else self.name + os.urandom(8)
        self._cursor, self._piece = cursor, Piece(pack_piece(self.name, content), following)
        return self._piece

    def _hold(self, gate: Gate) -> None:
        with gate.holding():
            self._holding.set()
            while not self.over and (self._asked.wait(_PATIENCE_SECONDS) or self._busy):
                self._asked.clear()
            self.over = True


class Backups:
    def __init__(self, sources: Sources, shards: Shards, searching: Searching) -> None:
        self._sources, self._shards, self._searching = sources, shards, searching
        self._runs: dict[bytes, _Run] = {}

    def piece_at(self, cursor: bytes) -> Piece:
        if not cursor:
            self._runs = {name: run for name, run in self._runs.items() if not run.over}
            run = _Run(self._shards.gate, self._contents())
            return self._runs.setdefault(run.name, run).piece_at(cursor)
        if cursor[:_NAME_BYTES] not in self._runs:
            raise _interrupted()
        return self._runs[cursor[:_NAME_BYTES]].piece_at(cursor)

    def _contents(self) -> Iterator[Content]:
        with self._sources.locked():
            records = [crawl.record for crawl in self._sources.crawls.values()]
        yield Head(self._searching.sign_in_required, self._searching.tuning)
        for record in records:
            for rows in ledger.scan(self._sources.catalog, record.source.id):
                yield Rows(record.source.id, rows)
        cursor: int | None = 0
        while cursor is not None:
            batch = self._shards.batch_from(cursor)
            yield Pages(batch.pages)
            cursor = batch.cursor
        yield End(records)


def _interrupted() -> ConflictError:
    return ConflictError("The backup was interrupted, so it is not whole. Run it again.")
