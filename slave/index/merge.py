"""Which segments to merge, and merging them."""

from collections.abc import Sequence
from operator import attrgetter

import numpy as np

from slave.index.columns.postings import merge_postings
from slave.index.columns.ragged import Ragged
from slave.index.columns.texts import Texts
from slave.index.jit import Array
from slave.index.segment import MAX_SEGMENT_BYTES, Segment

FAN_IN = 10
SMALL_BYTES = 1 << 20  # Segments below this are all of one tier.
MAX_DEAD_SHARE = 0.3
_COPIED = ("cards", "facets", "outlines", "lines", "stops", "names")


def plan_merge(sizes: Sequence[int], dead_shares: Sequence[float], settle: bool) -> list[int]:
    """Return the indexes of the segments to merge next, or none.

    A segment is rewritten only together with enough others: during a crawl, nine of about its
    size; once the crawl has settled, any that add up to a quarter of it.
    """
    for index, share in enumerate(dead_shares):
        if share > MAX_DEAD_SHARE:
            return [index]
    order = sorted(range(len(sizes)), key=sizes.__getitem__)
    best: list[int] = []
    for last, largest in enumerate(order):
        chosen, total = [largest], sizes[largest]
        for index in reversed(order[:last]):
            if total + sizes[index] <= MAX_SEGMENT_BYTES:
                chosen.append(index)
                total += sizes[index]
        small = sizes[largest] <= SMALL_BYTES
        if settle:
            worthwhile = len(chosen) > 1 and (small or 4 * total >= 5 * sizes[largest])
        else:
            crowded = len(chosen) >= FAN_IN and (small or total >= FAN_IN // 2 * sizes[largest])
            full = len(chosen) > 2 and total + sizes[largest] > MAX_SEGMENT_BYTES
            worthwhile = crowded or (full and total >= 2 * sizes[largest])
        if worthwhile:
            best = chosen
    return sorted(best)


def merge_segments(segments: Sequence[Segment], dead: Array) -> Segment:
    """Join segments that `plan_merge` chose, without the dead records."""
    kept = [np.flatnonzero(~np.isin(segment.records, dead)) for segment in segments]
    new_pages, count = [], 0
    for segment, rows in zip(segments, kept, strict=True):
        numbers = np.full(len(segment.records), -1)
        numbers[rows] = np.arange(count, count + len(rows))
        new_pages.append(numbers)
        count += len(rows)
    postings = merge_postings([segment.postings for segment in segments], new_pages)

    all_keys = np.concatenate([segment.spelling_keys for segment in segments])
    spelling_keys, firsts = np.unique(all_keys, return_index=True)
    used = np.isin(spelling_keys, postings.keys, assume_unique=True)
    spellings = Ragged.joined([segment.spellings for segment in segments]).take(firsts[used])

    def column(name: str) -> Ragged:
        pairs = zip(segments, kept, strict=True)
        return Ragged.joined([attrgetter(name)(segment).take(rows) for segment, rows in pairs])

    return Segment(
        np.concatenate([segment.pages[rows] for segment, rows in zip(segments, kept, strict=True)]),
        postings,
        spelling_keys[used],
        spellings,
        **{name: column(name) for name in _COPIED},
        texts=Texts(column("texts.rows")),
    )
