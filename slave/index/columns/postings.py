"""The inverted index: for each key, its pages, how often each has it, and where.

A posting is a page number and a frequency, 16 bits each. Its positions are an entry of
`positions`: the entry's length in bytes, then the gaps between positions, all as varints.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from common.text.keys import FORM, KIND_BITS
from slave.index.jit import Array, Pointer, inlined, kernel, offsets_of

MAX_PAGES = 1 << 16

# An occurrence's field. A lesser value is an amount to add to the count for the body.
IN_TITLE, IN_HEADING, IN_TERM = 253, 254, 255
# A frequency holds four counts, each of which stops at its mask.
BODY_MASK = 255
TITLE_SHIFT, TITLE_MASK = 8, 3
HEADING_SHIFT, HEADING_MASK = 10, 7
TERM_SHIFT, TERM_MASK = 13, 7


class Occurrences(NamedTuple):
    """Those of one key come in order of page, and then of position."""

    keys: Array  # int64
    pages: Array  # int32
    positions: Array  # int32
    fields: Array  # uint8


class Postings(NamedTuple):
    keys: Array  # int64, ascending.
    starts: Array  # uint32: each key's first posting, and then the number of postings.
    pages: Array  # uint16
    frequencies: Array  # uint16
    positions: Array  # uint8


@inlined
def read_varint(data: Pointer, at: int) -> tuple[int, int]:
    """Return a number and the offset after it."""
    value = np.int64(data[at])
    at += 1
    if value >= 128:
        byte = np.int64(data[at])
        at += 1
        value = value & 127 | (byte & 127) << 7
        shift = 14
        while byte >= 128:
            byte = np.int64(data[at])
            at += 1
            value |= (byte & 127) << (shift & 63)
            shift += 7
    return value, at  # type: ignore[return-value]


@inlined
def add_gap_byte(position: int, shift: int, byte: int) -> tuple[int, int]:
    """Read positions a byte at a time. The position is whole when the new shift is 0.

    Gaps of one byte and of two are both common, so a branch on their length would often misfire.
    """
    return position + ((byte & 127) << (shift & 31)), (shift + 7) & -(byte >> 7)


@inlined
def _write_varint(data: Array, at: int, value: int) -> int:
    while value >= 128:
        data[at] = value & 127 | 128
        value >>= 7
        at += 1
    data[at] = value
    return at + 1


@kernel
def _number(values: Array, table: Array, numbers: Array, firsts: Array) -> int:
    mask = len(table) - 1
    count = 0
    for at in range(len(values)):
        value = values[at]
        slot = (value * 0x2545F4914F6CDD1D >> 32) & mask
        while table[slot, 1] and table[slot, 0] != value:
            slot = (slot + 1) & mask
        if not table[slot, 1]:
            if count == len(firsts):
                return -1
            firsts[count] = at
            count += 1
            table[slot, 0] = value
            table[slot, 1] = count
        numbers[at] = table[slot, 1] - 1
    return count


def number(values: Array) -> tuple[Array, Array]:
    """Number the distinct values. Return each value's number, and where each first occurs."""
    numbers = np.empty(len(values), np.uint32)
    room = 1 << (len(values) // 32 + 64).bit_length()
    while True:
        firsts = np.empty(room, np.int64)
        count = _number(values, np.zeros((2 * room, 2), np.int64), numbers, firsts)
        if count >= 0:
            return numbers, firsts[:count]
        room *= 4


def _sorted_keys(values: Array) -> tuple[Array, Array]:
    """Return the distinct values in order, and each value's index among them."""
    numbers, firsts = number(values)
    distinct = values[firsts]
    order = np.argsort(distinct)
    ranks = np.empty(len(order), np.uint32)
    ranks[order] = np.arange(len(order), dtype=np.uint32)
    return distinct[order], ranks.take(numbers)


@kernel
def _group(terms: Array, found: Occurrences, ends: Array, grouped: Array) -> None:
    """Sort occurrences by term, each packed as its page, field and position."""
    for term in terms:
        ends[term] += 1
    total = 0
    for term in range(len(ends)):
        size = ends[term]
        ends[term] = total
        total += size
    for at in range(len(terms)):
        head = np.int64(found.pages[at]) << 8 | np.int64(found.fields[at])
        grouped[ends[terms[at]]] = head << 32 | found.positions[at]
        ends[terms[at]] += 1


@kernel
def _encode(grouped: Array, ends: Array, out: Postings) -> int:
    at = posting = size = 0
    data = out.positions
    for term in range(len(ends)):
        positional = out.keys[term] & KIND_BITS < FORM
        while at < ends[term]:
            page = grouped[at] >> 40
            body = title = heading = defined = last = 0
            end = size + 1
            while at < ends[term] and grouped[at] >> 40 == page:
                field = grouped[at] >> 32 & 255
                body += field if field < IN_TITLE else 0
                title += field == IN_TITLE
                heading += field == IN_HEADING
                defined += field == IN_TERM
                if positional:
                    position = grouped[at] & 0xFFFFFFFF
                    end = _write_varint(data, end, position - last)
                    last = position
                at += 1
            length = end - size - 1
            extra = 0  # One byte was left for the length. A long entry moves up to make room.
            while length >> 7 * (extra + 1):
                extra += 1
            if extra:
                for byte in range(end - 1, size, -1):
                    data[byte + extra] = data[byte]
            size = _write_varint(data, size, length) + length
            out.pages[posting] = page
            out.frequencies[posting] = (
                min(body, BODY_MASK)
                | min(title, TITLE_MASK) << TITLE_SHIFT
                | min(heading, HEADING_MASK) << HEADING_SHIFT
                | min(defined, TERM_MASK) << TERM_SHIFT
            )
            posting += 1
        out.starts[term + 1] = posting
    return size


def _room(keys: Array, starts: Array, postings: int, position_bytes: int) -> Postings:
    pages, frequencies = np.empty(postings, np.uint16), np.empty(postings, np.uint16)
    return Postings(keys, starts, pages, frequencies, np.empty(position_bytes, np.uint8))


def invert(found: Occurrences) -> Postings:
    keys, terms = _sorted_keys(found.keys)
    ends, grouped = np.zeros(len(keys), np.int64), np.empty(len(terms), np.int64)
    _group(terms, found, ends, grouped)
    out = _room(keys, np.zeros(len(keys) + 1, np.uint32), len(terms), 6 * len(terms))
    size = _encode(grouped, ends, out)
    count = out.starts[-1]
    pages, frequencies = out.pages[:count].copy(), out.frequencies[:count].copy()
    return Postings(keys, out.starts, pages, frequencies, out.positions[:size].copy())


@kernel
def _move(old: Postings, terms: Array, pages: Array, ends: Array, out: Postings) -> None:
    """Advance each term's ends past the postings that stay. Copy them, if `out` has room."""
    copying = len(out.pages) > 0
    at = 0
    for term in range(len(terms)):
        posting, size = ends[terms[term], 0], ends[terms[term], 1]
        for source in range(old.starts[term], old.starts[term + 1]):
            length, end = read_varint(old.positions, at)
            end += length
            page = pages[old.pages[source]]
            if page >= 0:
                if copying:
                    out.pages[posting] = page
                    out.frequencies[posting] = old.frequencies[source]
                    for byte in range(end - at):
                        out.positions[np.uint64(size + byte)] = old.positions[np.uint64(at + byte)]
                posting += 1
                size += end - at
            at = end
        ends[terms[term], 0], ends[terms[term], 1] = posting, size


def merge_postings(parts: Sequence[Postings], new_pages: Sequence[Array]) -> Postings:
    """Join indexes. `new_pages` renumbers each one's pages in rising order, with -1 to drop."""
    keys, terms = _sorted_keys(np.concatenate([part.keys for part in parts]))
    bounds = offsets_of([len(part.keys) for part in parts])

    def move(ends: Array, out: Postings) -> None:
        for index, (part, pages) in enumerate(zip(parts, new_pages, strict=True)):
            _move(part, terms[bounds[index] : bounds[index + 1]], pages, ends, out)

    sizes = np.zeros((len(keys), 2), np.int64)
    move(sizes, _room(keys, np.zeros(1, np.uint32), 0, 0))
    kept = sizes[:, 0] > 0
    out = _room(keys[kept], offsets_of(sizes[kept, 0], np.uint32), *sizes.sum(axis=0))
    move(sizes.cumsum(axis=0) - sizes, out)
    return out


@kernel
def count_pages(postings: Postings, chosen: Array, counts: Array) -> None:
    """Count for each key the chosen pages that have it."""
    for term in range(len(counts)):
        count = 0
        for posting in range(postings.starts[term], postings.starts[term + 1]):
            count += chosen[postings.pages[posting]]
        counts[term] = count
