"""The changes to a shard. Each is one transaction, and is searchable when it returns."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from operator import add

import gevent
import numpy as np
from gevent.lock import Semaphore

from common.codec import unpack
from common.errors import ShoalError, UnavailableError
from common.messages.shard import PutOverlay
from common.overlay import Overlay
from common.page import Page
from common.slots import id_range, slots_in
from common.sql import blobs
from common.sql.base import Connection
from common.sql.database import Writer, read_counters, write_counters
from common.tasks import offload_indexing, watched
from slave import repository
from slave.copy import Copy, dead_records, index_pages, pack_overlay
from slave.index import Segment, merge_segments, plan_merge
from slave.repository import Blob

log = logging.getLogger(__name__)

_RECORD_BITS = 20  # A record number is its commit's version, and then its place in the batch.
_PURGE_BATCH = 5000


class ShardWriter:
    def __init__(self, copy: Copy, master_epoch: int) -> None:
        self.lock = Writer(copy.database, master_epoch)
        self._copy = copy
        self._in_order = Semaphore()
        self._in_step = False
        self._overlay_pieces: list[Overlay] | None = None
        self._settling = False
        self._merger: gevent.Greenlet | None = None

    @property
    def merging(self) -> bool:
        return bool(self._merger)

    def store(self, pages: Sequence[Page]) -> None:
        with self._turn() as version:
            latest = {page.id: page for page in pages}
            with self._copy.database.reading() as sql:
                known = repository.current(sql, list(latest))
            changed = [
                p for p in latest.values() if p.id not in known or known[p.id][1] != p.digest
            ]
            if not changed:
                return
            fresh = dict(enumerate(changed, version << _RECORD_BITS))
            replaced = {page.id: known[page.id][0] for page in changed if page.id in known}
            segment, data = offload_indexing(_packed, lambda: index_pages(fresh))
            with self._commit(version, segment, content=version) as sql:
                repository.remove(sql, replaced, version)
                repository.add(sql, fresh)
                _publish(sql, version, segment, data)
        self.merge(settle=False)

    def delete(self, ids: Sequence[int]) -> None:
        with self._turn() as version:
            with self._copy.database.reading() as sql:
                known = repository.current(sql, ids)
            self._remove({page_id: record for page_id, (record, _) in known.items()}, version)

    def purge(self, slots: bytes) -> None:
        with self._turn() as version:
            records: dict[int, int] = {}
            counts = self._copy.counts()
            with self._copy.database.reading() as sql:
                for slot in slots_in(slots):
                    if counts[slot] and len(records) < _PURGE_BATCH:
                        rows = repository.between(sql, *id_range(slot), _PURGE_BATCH)
                        records |= {page_id: record for page_id, record, _ in rows}
            self._remove(records, version)

    def put_overlay(self, request: PutOverlay) -> None:
        if request.first:
            self._overlay_pieces = []
        if self._overlay_pieces is None:
            raise UnavailableError("The first pieces of the overlay went to an earlier writer.")
        self._overlay_pieces.append(unpack(request.piece, Overlay))
        if request.replaces is None:
            return
        pieces, self._overlay_pieces = self._overlay_pieces, None
        kept = bytes(byte ^ 0xFF for byte in request.replaces)
        with self._turn() as version:
            old = self._copy.overlay
            data = offload_indexing(lambda: pack_overlay(reduce(add, pieces, old.within(kept))))
            with self._commit(version, overlay=version) as sql:
                blobs.replace(sql, Blob.OVERLAY, 0, data)

    def scrub(self) -> None:
        with self._turn():
            dead = dead_records(self._copy.parts)
        # A merge that is under way may carry some of them into a segment of its own.
        while holding := [k for k, p in self._copy.parts.items() if np.isin(p.dead, dead).any()]:
            self._merge(holding[:1])

    def merge(self, settle: bool) -> None:
        """Start merging in the background, if there is anything to merge."""
        self._settling = settle
        if not self._merger and self._next_merge():
            self._merger = watched(self._merge_all)

    def _remove(self, records: dict[int, int], version: int) -> None:
        if records:
            with self._commit(version, content=version) as sql:
                repository.remove(sql, records, version)
            self.merge(settle=False)

    def _next_merge(self) -> list[int]:
        parts = self._copy.parts
        if rebuilt := [key for key, part in parts.items() if not part.stored]:
            return rebuilt[:1]
        sizes = [part.segment.nbytes for part in parts.values()]
        dead = [len(part.dead) / max(1, len(part.segment.records)) for part in parts.values()]
        keys = list(parts)
        return [keys[index] for index in plan_merge(sizes, dead, self._settling)]

    def _merge_all(self) -> None:
        while not self.lock.ended.is_set() and (keys := self._next_merge()):
            try:
                self._merge(keys)
            except ShoalError as error:
                log.warning("A merge waits. %s", error)
                self.lock.ended.wait(1)

    def _merge(self, keys: list[int]) -> None:
        parts = {key: self._copy.parts[key] for key in keys}
        # Pages that die from here on stay in `deletes`, and are masked in the new segment.
        dropped = dead_records(parts)
        segments = [part.segment for part in parts.values()]
        merged, data = offload_indexing(_packed, lambda: merge_segments(segments, dropped))
        with self._turn() as version:
            if not parts.keys() <= self._copy.parts.keys():
                return  # Another merge came first, or a try that seemed to fail had committed.
            with self._commit(version, merged) as sql:
                sql.run_in("DELETE FROM segments WHERE id IN ({})", keys)
                sql.run_in("DELETE FROM deletes WHERE record IN ({})", dropped.tolist())
                blobs.delete(sql, Blob.SEGMENT, keys)
                blobs.delete(sql, Blob.MEMBERS, keys)
                if len(merged.records):
                    _publish(sql, version, merged, data)

    @contextmanager
    def _turn(self) -> Iterator[int]:
        """Wait for earlier changes, and give the version that the next commit will have."""
        with self._in_order:
            if not self._in_step:
                # An empty transaction outlasts any earlier one whose fate is still open.
                with self.lock.transaction():
                    pass
                self._copy.catch_up()
                self._in_step = True
            yield self._copy.version + 1

    @contextmanager
    def _commit(
        self, version: int, segment: Segment | None = None, **counters: int
    ) -> Iterator[Connection]:
        self._in_step = False
        with self._copy.catching_up:
            with self.lock.transaction() as sql:
                if read_counters(sql).get("version", 0) != version - 1:
                    raise UnavailableError("The shard's database has changed under its writer.")
                yield sql
                write_counters(sql, version=version, **counters)
            self._copy.catch_up(None if segment is None else {version: segment})
        self._in_step = True


def _packed(make: Callable[[], Segment]) -> tuple[Segment, bytes]:
    segment = make()
    return segment, segment.pack()


def _publish(sql: Connection, key: int, segment: Segment, data: bytes) -> None:
    sql.run("INSERT INTO segments VALUES (?)", (key,))
    blobs.put(sql, Blob.SEGMENT, {key: data})
    blobs.put(sql, Blob.MEMBERS, {key: segment.records.astype("<i8").tobytes()})
