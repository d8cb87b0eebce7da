"""A shard's index in memory, kept in step with its database.

Writers and replicas catch up in the same way, so what a query sees is always a commit.
"""

import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from gevent.lock import RLock
from numpy.typing import NDArray
from zlib_ng import zlib_ng

from common.codec import pack, unpack
from common.errors import InvalidError, UnavailableError
from common.messages.shard import Answer, Ask
from common.overlay import Overlay
from common.page import Page, ZlibError
from common.slots import SLOT_COUNT, SLOT_SHIFT
from common.sql import blobs
from common.sql.base import Connection
from common.sql.database import Database, read_counters
from common.tasks import offload_indexing
from slave import repository
from slave.index import (
    Doc,
    LinkIndex,
    Ragged,
    Segment,
    SegmentError,
    Snapshot,
    Texts,
    build_segment,
    merge_segments,
)
from slave.repository import Blob

log = logging.getLogger(__name__)

NO_RECORDS: NDArray[np.int64] = np.empty(0, np.int64)
_REBUILD_BATCH = 256
_TEXTS_AT_ONCE = 2000
_SNAPSHOT_SECONDS = 5.0  # Longer than any query may take between its rounds.


@dataclass(frozen=True)
class Part:
    """A segment, and which of its pages are gone."""

    segment: Segment
    dead: NDArray[np.int64]
    counts: NDArray[np.int64]  # Live pages in each slot.
    stored: bool  # False if it was rebuilt here because the stored one is unreadable.

    @classmethod
    def of(cls, segment: Segment, dead: NDArray[np.int64], stored: bool = True) -> "Part":
        gone = np.isin(segment.records, dead)
        counts = np.bincount(segment.ids[~gone] >> SLOT_SHIFT, minlength=SLOT_COUNT)
        return cls(segment, segment.records[gone], counts, stored)

    def without(self, dead: NDArray[np.int64]) -> "Part":
        if not len(dead):
            return self
        return Part.of(self.segment, np.concatenate([self.dead, dead]), self.stored)


def index_pages(pages: Mapping[int, Page]) -> Segment:
    return build_segment([Doc(at, page.id, page.url, page.fields) for at, page in pages.items()])


def _texts_of(sql: Connection, records: list[int]) -> Texts:
    pieces = [Ragged.of([])]
    for start in range(0, len(records), _TEXTS_AT_ONCE):
        own = records[start : start + _TEXTS_AT_ONCE]
        found = repository.read_fields(sql, own)
        pieces.append(Ragged.of([found.get(record, b"") for record in own]))
    return offload_indexing(lambda: Texts(Ragged.joined(pieces)))


def dead_records(parts: Mapping[int, Part]) -> NDArray[np.int64]:
    return np.sort(np.concatenate([NO_RECORDS, *(part.dead for part in parts.values())]))


def pack_overlay(overlay: Overlay) -> bytes:
    return zlib_ng.compress(pack(overlay), 1)


class Copy:
    def __init__(self, database: Database, folder: Path) -> None:
        """`folder` is for files that need not outlast the process."""
        self.database, self._folder = database, folder
        self.version = self.content = -1
        self.parts: dict[int, Part] = {}
        self.overlay = Overlay()
        self.overlay_lost = False
        self._overlay_version = 0
        self._links = LinkIndex(self.overlay)
        self.snapshot = Snapshot([], NO_RECORDS, self._links, None)
        self._asked: dict[int, tuple[Snapshot, float]] = {}
        self.catching_up = RLock()

    def answer(self, ask: Ask) -> Answer:
        if ask.version < 0:
            version, snapshot = self.version, self.snapshot
            self._asked[version] = (snapshot, time.monotonic())
        elif ask.version in self._asked:
            version, snapshot = ask.version, self._asked[ask.version][0]
        else:
            raise UnavailableError("The snapshot that this query began on is gone.")
        return Answer(version, snapshot.answer(ask.body, ask.slots))

    def release_old_snapshots(self) -> None:
        oldest = time.monotonic() - _SNAPSHOT_SECONDS
        self._asked = {version: kept for version, kept in self._asked.items() if kept[1] > oldest}

    def counts(self) -> NDArray[np.int64]:
        return sum((part.counts for part in self.parts.values()), np.zeros(SLOT_COUNT, np.int64))

    def catch_up(self, at_hand: Mapping[int, Segment] | None = None) -> None:
        """Move to the newest commit. A writer passes the segment that it has just stored."""
        with self.catching_up, self.database.reading() as sql:
            counters = read_counters(sql)
            if counters.get("version", 0) == self.version:
                return
            # A database that fell back to an older state may reuse the segments' numbers.
            loaded = self.parts if counters.get("version", 0) > self.version else {}
            since = self.version if loaded else -1
            rows = sql.run("SELECT record FROM deletes WHERE version > ?", (since,))
            newly_dead = np.array(rows, np.int64).reshape(-1)
            dead = np.concatenate([dead_records(loaded), newly_dead])
            parts = {}
            for (key,) in sql.run("SELECT id FROM segments ORDER BY id"):
                if key in loaded:
                    parts[key] = loaded[key].without(newly_dead)
                    continue
                if at_hand and key in at_hand:
                    parts[key] = Part.of(at_hand[key], dead)
                else:
                    parts[key] = self._load(sql, key, dead)
                offload_indexing(parts[key].segment.texts.move_to_file, self._folder)
            overlay, links = self.overlay, self._links
            if counters.get("overlay", 0) != self._overlay_version:
                overlay = self._read_overlay(sql)
                links = offload_indexing(LinkIndex, overlay)
            segments = [part.segment for part in parts.values()]
            self.snapshot = offload_indexing(
                Snapshot, segments, dead_records(parts), links, self.snapshot
            )
            self.parts, self.overlay, self._links = parts, overlay, links
            self.version, self.content = counters.get("version", 0), counters.get("content", 0)
            self._overlay_version = counters.get("overlay", 0)

    def _load(self, sql: Connection, key: int, dead: NDArray[np.int64]) -> Part:
        try:
            data = blobs.get(sql, Blob.SEGMENT, [key]).get(key, b"")
            texts = _texts_of(sql, offload_indexing(Segment.records_in, data))
            return Part.of(offload_indexing(Segment.unpack, data, texts), dead)
        except SegmentError as error:
            log.warning("Rebuilding segment %d of %s. %s", key, self.database.name, error)
        records = np.frombuffer(blobs.get(sql, Blob.MEMBERS, [key])[key], "<i8").tolist()
        pieces = [
            offload_indexing(
                index_pages, repository.read(sql, records[start : start + _REBUILD_BATCH])
            )
            for start in range(0, len(records), _REBUILD_BATCH)
        ]
        return Part.of(offload_indexing(merge_segments, pieces, NO_RECORDS), dead, stored=False)

    def _read_overlay(self, sql: Connection) -> Overlay:
        data = blobs.get(sql, Blob.OVERLAY, [0]).get(0, b"")
        self.overlay_lost = False
        try:
            return offload_indexing(lambda: unpack(zlib_ng.decompress(data), Overlay))
        except (ZlibError, InvalidError) as error:
            log.warning("The link overlay of %s is damaged: %s", self.database.name, error)
            self.overlay_lost = True
            return Overlay()
