"""One key's postings in one segment, and the tables through which kernels find them."""

import numpy as np

from common.messages.search import LINKS, SCORE_LINKS
from slave.index.columns.lookup import KEYS_PER_BUCKET, SKIP_SHIFT
from slave.index.columns.postings import add_gap_byte, read_varint
from slave.index.jit import (
    Array,
    Pointer,
    Row,
    count_ones,
    i64,
    inlined,
    inner,
    prefetch,
    u8,
    u16,
    u32,
)

# A segment as a snapshot sees it: its number of pages, the pages with the least and the most
# PageRank, and then addresses of arrays.
PART_ARRAYS = (
    *("live", "pages", "lengths", "boosts", "sorted_ids", "by_id", "facets"),
    *("card_offsets", "cards", "outline_offsets", "outlines", "stop_offsets", "stops"),
    *("heads", "rows", "name_offsets", "names", "text_offsets", "table_offsets"),
)
PART = np.dtype([(name, "i8") for name in ("count", "lowest", "highest", *PART_ARRAYS)])
TEXT_INDEX, LINK_INDEX = 0, 1  # Columns of a snapshot's table of lookups.

LIST = np.dtype(
    [
        (name, "i8")
        for name in (
            *("count", "first", "pages", "frequencies", "bitmap", "ranks"),
            *("weight", "index"),  # For a list that scores.
            *("at", "end", "position"),  # For one whose positions are being read.
        )
    ]
)


@inlined
def _bucket_of(lookup: Row, key: int) -> int:
    return (key >> 32 & 0x7FFFFFFF) * lookup.bucket_count >> 31  # type: ignore[no-any-return]


@inner
def fetch_keys(lookups: Array, steps: Array) -> None:
    """Ask the memory for what opening these steps' lists will read, so that the waits overlap."""
    for stage in range(2):
        for step in steps:
            if step.key:
                lookup = lookups[LINK_INDEX if step.op in (LINKS, SCORE_LINKS) else TEXT_INDEX]
                bucket = _bucket_of(lookup, step.key)
                if stage:
                    term = u32(lookup.buckets)[bucket]
                    prefetch(lookup.keys + 8 * term)
                    prefetch(lookup.keys + 8 * (term + KEYS_PER_BUCKET))
                    prefetch(lookup.starts + 4 * (term + KEYS_PER_BUCKET // 2))
                else:
                    prefetch(lookup.buckets + 4 * bucket)


@inner
def open_list(lookup: Row, key: int, out: Row) -> int:
    """Point `out` at a key's postings, and return how many there are."""
    keys, buckets = i64(lookup.keys), u32(lookup.buckets)
    bucket = _bucket_of(lookup, key)
    out.count = out.bitmap = 0
    for term in range(buckets[bucket], buckets[bucket + 1]):
        if keys[term] == key:
            out.first = u32(lookup.starts)[term]
            out.count = u32(lookup.starts)[term + 1] - out.first
            out.pages = lookup.pages + 2 * out.first
            out.frequencies = lookup.frequencies + 2 * out.first
            if out.count >= lookup.dense_least:
                row = last_at_most(i64(lookup.dense), lookup.dense_count, term)
                out.bitmap = lookup.bitmaps + 8 * row * lookup.words
                out.ranks = lookup.ranks + 2 * row * lookup.words
            break
    return out.count  # type: ignore[no-any-return]


@inlined
def locate(postings: Row, page: int) -> int:
    """Return a page's place in a list, or -1."""
    if postings.bitmap:
        word = i64(postings.bitmap)[page >> 6]
        if not word >> (page & 63) & 1:
            return -1
        before: int = u16(postings.ranks)[page >> 6]
        return before + count_ones(word & ~(-1 << (page & 63)))
    pages = u16(postings.pages)
    at = last_at_most(pages, postings.count, page)
    return at if postings.count and pages[at] == page else -1


@inlined
def posting_of(postings: Row, page: int) -> int:
    """Return the number, within its segment, of a page's posting in a list, or -1."""
    place = locate(postings, page)
    return postings.first + place if place >= 0 else -1


@inlined
def last_at_most(values: Pointer, size: int, value: int) -> int:
    """Search ascending values, and return 0 if all are greater."""
    at = 0
    while size > 1:
        half = size >> 1
        at += half if values[at + half] <= value else 0
        size -= half
    return at


@inlined
def span_of_positions(lookup: Row, posting: int) -> tuple[int, int]:
    data = u8(lookup.positions)
    length, at = read_varint(data, np.int64(u32(lookup.skips)[posting >> SKIP_SHIFT]))  # type: ignore[arg-type]
    for _ in range(posting & ((1 << SKIP_SHIFT) - 1)):
        length, at = read_varint(data, at + length)
    return at, at + length


@inner
def read_positions(lookup: Row, posting: int, out: Array) -> int:
    """Read a posting's first positions, as many as `out` holds, and count them. -1 has none."""
    if posting < 0:
        return 0
    data = u8(lookup.positions)
    at, end = span_of_positions(lookup, posting)
    count = position = shift = 0
    while at < end and count < len(out):
        position, shift = add_gap_byte(position, shift, data[at])
        out[np.uint64(count)] = position
        count += shift == 0
        at += 1
    return count


@inlined
def lowest_bit(word: int) -> int:
    return count_ones((word & -word) - 1)
