"""A shard's index at one instant, ready to answer the master."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import Raw

from common.codec import decode, encode, pack
from common.errors import InvalidError
from common.messages.search import STEP, Describe, Find, Found, Vocabulary
from common.overlay import in_slots
from common.tasks import offload
from common.text import keys
from common.text.vocabulary import add_up
from slave.index.columns.lookup import LOOKUP, words_for
from slave.index.columns.postings import count_pages
from slave.index.jit import Array, address
from slave.index.links import LinkIndex
from slave.index.query.find import effort, find
from slave.index.query.lists import PART
from slave.index.query.snippets import describe
from slave.index.segment import LENGTH, Segment

# Beyond these, a message could keep the hub for milliseconds, and is answered in a thread.
INLINE_SNIPPETS = 25
INLINE_PAGE_STEPS = 30_000_000
# Or, up to ten times that, if its words are rare. The hop to a thread would outlast the search.
INLINE_POSTINGS = 300_000
MAX_SLOT_MASKS = 4
_NO_FACETS = np.zeros((0, 0), np.int64)


class _Linked:
    """What a segment's pages have from link analysis."""

    def __init__(self, segment: Segment, links: LinkIndex) -> None:
        self.segment = segment
        self.anchors = links.anchors(segment.ids)
        self.boosts = links.boosts(segment.ids)


class _Part:
    """A segment less its dead records. Snapshots share it until one of the two changes."""

    def __init__(self, linked: _Linked, dead: Array) -> None:
        self.linked, self.segment, self.dead = linked, linked.segment, dead
        self._alive = ~np.isin(self.segment.records, dead)
        self._last: tuple[bytes, Array, tuple[int, ...]] | None = None

    def chosen(self, slots: bytes) -> Array:
        chosen: Array = self._alive & in_slots(self.segment.ids, slots)
        return chosen

    def row(self, slots: bytes) -> tuple[Array, tuple[int, ...]]:
        """Return the bitmap of the pages to search, and a PART row that points to it."""
        last = self._last
        if last is None or last[0] != slots:
            segment = self.segment
            live = np.zeros(words_for(len(segment.ids)), np.int64)
            bits = np.packbits(self.chosen(slots), bitorder="little")
            live.view(np.uint8)[: len(bits)] = bits
            arrays = (
                *(live, segment.pages, segment.lengths, self.linked.boosts),
                *(segment.sorted_ids, segment.by_id),
                *(segment.facet_numbers, *segment.cards, *segment.outlines, *segment.stops),
                *(*segment.layout, *segment.names),
                *(segment.texts.rows.offsets, segment.texts.tables.offsets),
            )
            by_rank = self.linked.boosts.argmin(), self.linked.boosts.argmax()
            row = len(segment.ids), *map(int, by_rank), *map(address, arrays)
            self._last = last = slots, live, row
        return last[1:]


class Snapshot:
    def __init__(
        self,
        segments: Sequence[Segment],
        dead: Array,
        links: LinkIndex,
        previous: "Snapshot | None" = None,
    ) -> None:
        self._links: LinkIndex = links
        reusable = previous._parts if previous and previous._links is links else []
        known = {part.segment: part for part in reusable}
        self._parts: list[_Part] = []
        # The largest first: it sets a high score for the others to beat.
        self._segments = sorted((s for s in segments if len(s.ids)), key=lambda s: -len(s.ids))
        for segment in self._segments:
            first, end = dead.searchsorted(segment.record_range)
            part = known.get(segment)
            if part is None or not np.array_equal(part.dead, dead[first:end]):
                linked = part.linked if part else _Linked(segment, links)
                part = _Part(linked, dead[first:end].copy())
            self._parts.append(part)
        rows = [(part.segment.lookup.row, part.linked.anchors.row) for part in self._parts]
        self._lookups = np.array([row for pair in rows for row in pair], LOOKUP).reshape(-1, 2)
        self._pages = sum(len(segment.ids) for segment in self._segments)
        self._tables: dict[bytes, tuple[Array, list[Array]]] = {}

    def answer(self, body: bytes, slots: bytes) -> bytes:
        """Answer a message of `common.messages.search`, from the live pages in these slots."""
        request: Find | Describe = decode(body, _REQUEST)
        if len(request.steps) % STEP.itemsize:
            raise InvalidError("A query's steps are cut short. Run one release on every node.")
        # Holding the bitmaps here keeps them alive while a thread reads them.
        parts, _bitmaps = self._tables.get(slots) or self._table(slots)
        if isinstance(request, Describe):
            args = request, self._segments, parts, self._lookups
            small = len(request.snippets) <= INLINE_SNIPPETS
            return encode(describe(*args) if small else offload(describe, *args))
        size = self._pages * len(request.steps) // STEP.itemsize
        small = size <= INLINE_PAGE_STEPS or (
            size <= 10 * INLINE_PAGE_STEPS and self.has_few_postings(request)
        )
        return encode(self._find(request, parts) if small else offload(self._find, request, parts))

    def has_few_postings(self, request: Find) -> bool:
        """Judge by the largest segment."""
        share = len(self._segments[0].ids) / self._pages
        postings = effort(self._lookups[0], request.steps) / share
        return postings <= INLINE_POSTINGS and not request.facets

    def _table(self, slots: bytes) -> tuple[Array, list[Array]]:
        if len(self._tables) >= MAX_SLOT_MASKS:
            self._tables.clear()
        rows = [part.row(slots) for part in self._parts]
        table = np.array([row for _, row in rows], PART), [live for live, _ in rows]
        self._tables[slots] = table
        return table

    def _find(self, request: Find, parts: Array) -> Found:
        counts = _NO_FACETS
        if request.facets:
            most = max((len(segment.facet_names) for segment in self._segments), default=0)
            counts = np.zeros((len(parts), most), np.int64)
        options = request.depth, request.cards, request.explain
        total, rows = find(parts, self._lookups, request.steps, request.shape, options, counts)
        hits: Any = Raw(rows.data)
        return Found(total, hits, self._named(counts) if request.facets else {})

    def _named(self, counts: Array) -> dict[str, int]:
        facets: Counter[str] = Counter()
        for segment, row in zip(self._segments, counts, strict=True):
            for number in np.flatnonzero(row).tolist():
                facets[segment.facet_names[number]] += row.item(number)
        return dict(facets)

    def vocabulary(self, slots: bytes) -> bytes:
        """Return the packed `Vocabulary` of the live pages in these slots."""
        return pack(add_up([_vocabulary(part.segment, part.chosen(slots)) for part in self._parts]))


_REQUEST: type = Find | Describe  # type: ignore[assignment]


def _vocabulary(segment: Segment, chosen: Array) -> Vocabulary:
    all_keys = segment.postings.keys
    counts = np.empty(len(all_keys), np.int32)
    count_pages(segment.postings, chosen, counts)
    counted = (all_keys & keys.KIND_BITS <= keys.PART) & (counts > 0)
    word_pages = counts.take(all_keys.searchsorted(segment.spelling_keys), mode="clip")
    return Vocabulary(
        int(chosen.sum()),
        int(segment.pages[chosen, LENGTH].sum()),
        all_keys[counted].tobytes(),
        counts[counted].tobytes(),
        segment.spellings.take(np.flatnonzero(word_pages)).data.tobytes().decode(),
        word_pages[word_pages > 0].tobytes(),
    )
