"""Feeds the link job from the shards, and hands its results out."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from gevent.lock import Semaphore
from msgspec import Struct

from common.children import Child
from common.errors import ShoalError, UnavailableError
from common.messages.shard import PutOverlay, ReadLinks, ReadVocabulary, Settle
from common.slots import ALL_SLOTS, slot_mask
from common.tasks import offload
from master.catalog import Entry
from master.cluster.shards import OVERLAY_PIECE_PAGES, Shards, side_by_side
from master.crawl import ledger
from master.crawl.sources import Sources
from master.links.protocol import AddAliases, AddLinks, AddVocabulary, Finish, Input
from master.search import Searcher

log = logging.getLogger(__name__)

# During a crawl, analysis may take about a twentieth of the time.
_FIRST_PAUSE_SECONDS = 8.0
_PAUSE_FACTOR = 20
_JOB_IDLE_SECONDS = 3.0
_VOCABULARY_PIECE_PAGES = 250_000
_LONGEST_BACK_OFF_SECONDS = 600.0


class Basis(Struct):
    """What an analysis saw. It is current for as long as this stays the same."""

    contents: dict[str, int]
    aliases: int


class Analysis(Struct):
    basis: Basis
    lexicon: bytes


class _Job:
    def __init__(self) -> None:
        self._child = Child("master.links.job", heard=True)
        self._sending = Semaphore()
        self.end = self._child.stop

    def send(self, message: Input) -> None:
        with self._sending, _job_faults():
            self._child.channel.send(message)

    def receive(self) -> bytes:
        with _job_faults():
            return self._child.channel.receive(bytes)


@contextmanager
def _job_faults() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UnavailableError(
            "The link job ended early. If it logged no cause, check the free memory."
        ) from error


class Analyst:
    def __init__(self, sources: Sources, shards: Shards, searcher: Searcher) -> None:
        self.running = False
        self._sources, self._shards, self._searcher = sources, shards, searcher
        self._catalog = sources.catalog
        self._applied: Basis | None = None
        self._job: _Job | None = None
        self._needed_at = self._retry_at = 0.0
        self._failures = 0
        self._pause = _FIRST_PAUSE_SECONDS
        self._current_at = time.monotonic()
        try:
            if stored := self._catalog.get(Entry.ANALYSIS, Analysis):
                offload(searcher.load_lexicon, stored.lexicon)
                self._applied = stored.basis
        except UnavailableError:
            raise
        except ShoalError as error:
            log.warning("The word statistics will be counted again. %s", error)

    @property
    def pending(self) -> bool:
        states = (self._shards.members.newest(shard) for shard in self._shards.maps.map.masks)
        lost = any(state and state.overlay_lost for state in states)
        basis = self._basis()
        # A new cluster has nothing to analyse.
        untouched = self._applied is None and not any(basis.contents.values())
        return lost or not (untouched or basis == self._applied)

    def advance(self, crawling: bool) -> None:
        """Analyse if it is time to."""
        now = time.monotonic()
        whole = all(map(self._shards.members.holders, self._shards.maps.map.masks))
        if not whole or not self.pending:
            self._current_at = now
            if self._job and now - self._needed_at > _JOB_IDLE_SECONDS:
                self._end_job()
            return
        # Started ahead of need, so that its imports are done when the crawl is.
        job = self._job = self._job or _Job()
        self._needed_at = now
        if now < self._retry_at or (crawling and now - self._current_at < self._pause):
            return
        for shard in self._shards.maps.map.masks:
            self._shards.writer(shard)
        self.running, now = True, time.monotonic()
        try:
            self._analyse(job, settle=not crawling)
        except ShoalError:
            self._end_job()
            self._failures += 1
            # A job that runs out of memory would otherwise read every shard over and over.
            back_off = (time.monotonic() - now) * (2 ** min(self._failures, 20) - 2)
            self._retry_at = time.monotonic() + min(back_off, _LONGEST_BACK_OFF_SECONDS)
            raise
        finally:
            self.running = False
        self._failures = 0
        self._needed_at = self._current_at = time.monotonic()
        self._pause = max(_FIRST_PAUSE_SECONDS, _PAUSE_FACTOR * (self._current_at - now))
        if self._current_at - now > _JOB_IDLE_SECONDS:
            log.info("Link analysis took %.1f s.", self._current_at - now)
            self._end_job()  # It has grown, and would keep that memory.

    def _end_job(self) -> None:
        if self._job:
            self._job.end()
            self._job = None

    def _basis(self) -> Basis:
        states = {name: self._shards.members.newest(name) for name in self._shards.maps.map.masks}
        contents = {name: state.content if state else -1 for name, state in states.items()}
        return Basis(contents, self._sources.alias_version)

    def _analyse(self, job: _Job, settle: bool) -> None:
        shards, shard_map = self._shards, self._shards.maps.map
        # Taken first: a page that arrives while we read makes this analysis stale at once.
        basis = self._basis()

        def pieces_of(shard: str, pages: int) -> list[bytes]:
            return list(map(slot_mask, shards.runs(shard, shard_map.shards[shard].slots, pages)))

        def feed(shard: str, slots: bytes) -> None:
            for mask in pieces_of(shard, _VOCABULARY_PIECE_PAGES):
                job.send(AddVocabulary(shards.read(shard, ReadVocabulary(shard, mask))))
            if settle:
                shards.change(shard, Settle(shard))
            for links in self._links(shard, slots):
                job.send(links)

        side_by_side(shard_map.masks, feed)
        for aliases in ledger.aliases(self._catalog, sorted(self._sources.crawls)):
            job.send(AddAliases(aliases))
        pieces = {name: pieces_of(name, OVERLAY_PIECE_PAGES) for name in shard_map.masks}
        job.send(Finish([mask for masks in pieces.values() for mask in masks]))
        lexicon = job.receive()
        last_pieces = {}
        for shard, masks in pieces.items():
            for place in range(len(masks) - 1):
                shards.change(shard, PutOverlay(shard, job.receive(), place == 0))
            last_pieces[shard] = PutOverlay(shard, job.receive(), len(masks) == 1, ALL_SLOTS)
        side_by_side(last_pieces, lambda name, put: shards.publish(name, shards.change(name, put)))
        self._catalog.put(Entry.ANALYSIS, Analysis(basis, lexicon))
        offload(self._searcher.load_lexicon, lexicon)
        self._applied = basis

    def _links(self, shard: str, slots: bytes) -> Iterator[AddLinks]:
        cursor: int | None = 0
        while cursor is not None:
            batch = self._shards.read(shard, ReadLinks(shard, slots, cursor))
            yield AddLinks(batch.ids, batch.links)
            cursor = batch.cursor
