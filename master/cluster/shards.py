"""Pages to and from the shards that own them."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import TypeVar

import gevent
import numpy as np
from numpy.typing import NDArray

from common.errors import ShoalError, UnavailableError
from common.messages import Request
from common.messages.shard import CopyState, Delete, Follow, PageBatch, ReadPages, Scrub, Store
from common.messages.transfer import Batch
from common.page import Page
from common.slots import SLOT_COUNT, id_range, slot_of
from master.cluster.gate import Gate
from master.cluster.members import Members, Slave
from master.cluster.shardmap import MapKeeper

R = TypeVar("R")
T = TypeVar("T")

OVERLAY_PIECE_PAGES = 50_000  # Their overlay fits a frame with ease.
_WRITER_PATIENCE_SECONDS = 2.0
_CATCH_UP_SECONDS = 2.0


class Shards:
    """Callers that store or delete do so inside the gate, so that no slot moves meanwhile."""

    def __init__(self, members: Members, maps: MapKeeper) -> None:
        self.members, self.maps = members, maps
        self.gate = Gate()
        # A whole answer comes from a copy with this version, which removed pages or ranked them.
        self.fresh: dict[str, int] = {}

    def writer(self, shard: str) -> Slave:
        """Return the shard's writer, allowing a moment for a handover."""
        deadline = time.monotonic() + _WRITER_PATIENCE_SECONDS
        while time.monotonic() < deadline:
            with suppress(UnavailableError):
                return self.members.writer(shard)
            gevent.sleep(0.02)
        return self.members.writer(shard)

    def change(self, shard: str, request: Request[CopyState]) -> CopyState:
        return self.writer(shard).change(request)

    def read(self, shard: str, request: Request[R]) -> R:
        """Ask the writer, which alone is sure to be current."""
        return self.writer(shard).call(request)

    def publish(self, shard: str, state: CopyState) -> None:
        """Have queries see this state, giving the replicas a moment to reach it."""
        behind = [s for s in self.members.holders(shard) if s.copies[shard].version < state.version]

        def catch_up(slave: Slave) -> None:
            with suppress(ShoalError):
                slave.change(Follow(shard))

        gevent.joinall([gevent.spawn(catch_up, slave) for slave in behind], _CATCH_UP_SECONDS)
        self.fresh = self.fresh | {shard: state.version}  # Queries under way keep the old one.

    def store(self, pages: Iterable[Page]) -> None:
        groups = self._grouped(pages, lambda page: page.id)
        side_by_side(groups, lambda shard, part: self.change(shard, Store(shard, part)))

    def delete(self, ids: Iterable[int]) -> None:
        def delete(shard: str, part: list[int]) -> None:
            self.publish(shard, self.change(shard, Delete(shard, part)))

        side_by_side(self._grouped(ids, int), delete)

    def scrub(self) -> None:
        side_by_side(self.maps.map.masks, lambda shard, _: self.change(shard, Scrub(shard)))

    def page(self, page_id: int) -> Page | None:
        with self.maps.pinned() as shard_map:
            shard = shard_map.shard_of(page_id)
            found: PageBatch = self.read(shard, ReadPages(shard, page_id, page_id))
        return found.pages[0] if found.pages else None

    def batch_from(self, first: int) -> Batch:
        """Return the next pages in the order of their ids, wherever they are."""
        with self.maps.pinned() as shard_map:
            slot = slot_of(first)
            shard = shard_map.owners[slot]
            while shard_map.owners.get(slot + 1) == shard:
                slot += 1
            last = id_range(slot)[1]
            found = self.read(shard, ReadPages(shard, first, last))
        if found.resume_at is not None:
            return Batch(found.pages, found.resume_at)
        return Batch(found.pages, last + 1 if slot + 1 < SLOT_COUNT else None)

    def counts(self, shard: str) -> NDArray[np.int32]:
        """Live pages in each slot of the shard's newest copy, whether it owns the slot or not."""
        state = self.members.newest(shard)
        return np.frombuffer(state.counts, "<i4") if state else np.zeros(SLOT_COUNT, np.int32)

    def pages_in(self, shard: str) -> int:
        return int(self.counts(shard)[list(self.maps.map.shards[shard].slots)].sum())

    def runs(self, shard: str, slots: Iterable[int], pages: int) -> list[list[int]]:
        """Cut some of a shard's slots into runs of about this many pages."""
        counts, total = self.counts(shard).tolist(), 0
        runs: list[list[int]] = [[]]
        for slot in slots:
            if runs[-1] and total + counts[slot] > pages:
                runs.append([])
                total = 0
            runs[-1].append(slot)
            total += counts[slot]
        return runs

    def _grouped(self, items: Iterable[T], id_of: Callable[[T], int]) -> dict[str, list[T]]:
        groups = defaultdict(list)
        for item in items:
            groups[self.maps.map.shard_of(id_of(item))].append(item)
        return groups


def side_by_side(work: Mapping[str, T], do: Callable[[str, T], object]) -> None:
    """Do each shard's part at once, and raise a failure only when all have ended."""

    def attempt(shard: str, part: T) -> ShoalError | None:
        try:
            do(shard, part)
        except ShoalError as error:
            return error
        return None

    attempts = [gevent.spawn(attempt, shard, part) for shard, part in work.items()]
    gevent.joinall(attempts)
    for finished in attempts:
        if error := finished.get():
            raise error
