"""One key's postings in one segment, and the tables through which kernels find them."""

import numpy as np

from slave.index.columns.lookup import SKIP_SHIFT
from slave.index.columns.postings import read_varint
from slave.index.jit import Array, Pointer, Row, count_ones, i64, inlined, inner, u8, u16, u32

# A segment as a snapshot sees it: its number of pages, the pages with the least and the most
# PageRank, and then addresses of arrays.
PART_ARRAYS = (
    *("live", "pages", "lengths", "boosts", "by_id", "facets"),
    *("card_offsets", "cards", "outline_offsets", "outlines", "stop_offsets", "stops"),
    *("line_offsets", "lines", "name_offsets", "names", "text_offsets"),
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


@inner
def open_list(lookup: Row, key: int, out: Row) -> int:
    """Point `out` at a key's postings, and return how many there are."""
    keys, buckets = i64(lookup.keys), u32(lookup.buckets)
    bucket = (key >> 32 & 0x7FFFFFFF) * lookup.bucket_count >> 31
    out.count = out.bitmap = 0
    for term in range(buckets[bucket], buckets[bucket + 1]):
        if keys[term] == key:
            out.first = u32(lookup.starts)[term]
            out.count = u32(lookup.starts)[term + 1] - out.first
            out.pages = lookup.pages + 2 * out.first
            out.frequencies = lookup.frequencies + 2 * out.first
            if out.count >= lookup.dense_least:
                row = _last_at_most(i64(lookup.dense), lookup.dense_count, term)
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
    at = _last_at_most(pages, postings.count, page)
    return at if postings.count and pages[at] == page else -1


@inlined
def _last_at_most(values: Pointer, size: int, value: int) -> int:
    """Search ascending values, and return 0 if all are greater."""
    at = 0
    while size > 1:
        half = size >> 1
        at += half if values[at + half] <= value else 0
        size -= half
    return at


@inlined
def open_positions(lookup: Row, postings: Row, place: int) -> None:
    """Set a list's `at` and `end` to the positions of the posting in this place."""
    posting = postings.first + place
    data = u8(lookup.positions)
    length, at = read_varint(data, np.int64(u32(lookup.skips)[posting >> SKIP_SHIFT]))  # type: ignore[arg-type]
    for _ in range(posting & ((1 << SKIP_SHIFT) - 1)):
        length, at = read_varint(data, at + length)
    postings.at = at
    postings.end = at + length
    postings.position = 0


@inner
def read_positions(lookup: Row, postings: Row, page: int, out: Array) -> int:
    """Read a page's first positions, as many as `out` holds, and return how many there were."""
    place = locate(postings, page)
    if place < 0:
        return 0
    open_positions(lookup, postings, place)
    data = u8(lookup.positions)
    at, end = postings.at, postings.end
    count = position = 0
    while at < end and count < len(out):
        gap, at = read_varint(data, at)
        position += gap & 0x7FFFFFFF
        out[np.uint64(count)] = position
        count += 1
    return count


@inlined
def lowest_bit(word: int) -> int:
    return count_ones((word & -word) - 1)
