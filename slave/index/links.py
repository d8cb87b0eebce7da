"""Anchor text and PageRank, by page id, and their index for one segment's pages."""

import numpy as np

from common.overlay import Overlay
from common.text.keys import KIND_BITS, PART, STEM, WHOLE
from slave.index.analysis import titles_only
from slave.index.columns.lookup import Lookup
from slave.index.columns.postings import IN_TITLE, Occurrences, invert
from slave.index.columns.ragged import Ragged
from slave.index.jit import Array, offsets_of

LINK_AMOUNT = 4  # What a text that one page links with adds to a frequency.
_TEXTS_AT_ONCE = 50_000


class LinkIndex:
    def __init__(self, overlay: Overlay) -> None:
        ids = np.frombuffer(overlay.ids, "<i8")
        order = np.argsort(ids)
        self._ids = ids[order]
        self._ranks = np.frombuffer(overlay.ranks, "<f4")[order]

        numbers: dict[str, int] = {}
        lines = overlay.anchor_texts.decode().split("\n")[:-1]
        texts = [numbers.setdefault(text, len(numbers)) for text in lines]
        distinct = list(numbers)
        batches = range(0, len(distinct) or 1, _TEXTS_AT_ONCE)
        self._keys = Ragged.joined([_keys_of(distinct[at : at + _TEXTS_AT_ONCE]) for at in batches])
        targets = np.frombuffer(overlay.anchor_ids, "<i8")
        order = np.argsort(targets)
        self._targets = targets[order]
        self._texts = np.array(texts, np.int32)[order]
        # A menu that a thousand pages repeat counts as eight links.
        counts = np.maximum(np.frombuffer(overlay.anchor_counts, "<i4")[order], 1)
        amounts = np.rint(LINK_AMOUNT * (1 + np.log(counts)))
        self._amounts = np.minimum(amounts, IN_TITLE - 1).astype(np.uint8)

    def boosts(self, ids: Array) -> Array:
        """Return each page's PageRank p as p / (p + 1)."""
        ranks = np.ones(len(ids), np.float32)
        rows = self._ids.searchsorted(ids)
        known = self._ids.searchsorted(ids, "right") > rows
        ranks[known] = self._ranks[rows[known]]
        return ranks / (ranks + np.float32(1))

    def anchors(self, ids: Array) -> Lookup:
        """Index the text of the links to these pages, numbered as they are given."""
        firsts = self._targets.searchsorted(ids)
        sizes = self._targets.searchsorted(ids, "right") - firsts
        rows = np.repeat(firsts - offsets_of(sizes)[:-1], sizes) + np.arange(sizes.sum())
        keys = self._keys.take(self._texts[rows])
        repeats = np.diff(keys.offsets) // 8
        pages = np.repeat(np.repeat(np.arange(len(ids), dtype=np.int32), sizes), repeats)
        amounts = np.repeat(self._amounts[rows], repeats)
        found = Occurrences(keys.data.view(np.int64), pages, np.zeros_like(pages), amounts)
        return Lookup(invert(found), len(ids))


def _keys_of(texts: list[str]) -> Ragged:
    found = titles_only(texts)
    kept = np.isin(found.keys & KIND_BITS, (STEM, PART, WHOLE))
    sizes = np.bincount(found.pages[kept], minlength=len(texts))
    return Ragged(8 * offsets_of(sizes), found.keys[kept].view(np.uint8))
