"""Tables derived from postings when they are loaded, which make them quick to search."""

import numpy as np

from slave.index.columns.postings import Postings, read_varint
from slave.index.jit import Array, address, count_ones, kernel

SKIP_SHIFT = 2  # Every fourth posting's offset into the positions is kept.
KEYS_PER_BUCKET = 4
# A key that one page in 32 has gets a bitmap, so sets of pages combine 64 at a time.
DENSE_SHARE = 32
DENSE_LEAST = 16

# A lookup's row: the addresses of its arrays, and then its sizes.
_FIELDS = (*Postings._fields, "skips", "buckets", "dense", "bitmaps", "ranks")
_SIZES = ("bucket_count", "dense_least", "dense_count", "words")
LOOKUP = np.dtype([(name, "i8") for name in (*_FIELDS, *_SIZES)])


def words_for(pages: int) -> int:
    """Return the length of a bitmap."""
    return (pages + 63) >> 6


class Lookup:
    """Raises ValueError for postings on which a kernel could read out of bounds."""

    def __init__(self, postings: Postings, pages: int) -> None:
        keys, starts = postings.keys, postings.starts
        counts = np.diff(starts.astype(np.int64))
        skips = np.empty((len(postings.pages) >> SKIP_SHIFT) + 1, np.uint32)
        if not (
            len(starts) == len(keys) + 1
            and starts[0] == 0
            and starts[-1] == len(postings.pages) == len(postings.frequencies)
            and (counts > 0).all()
            and (keys[1:] > keys[:-1]).all()
            and (keys[:1] >= 0).all()
            and (postings.positions[-1:] < 128).all()
            and _walk(postings, pages, skips)
        ):
            raise ValueError("its postings are inconsistent")
        # Keys are hashes, so their top bits say nearly where they are.
        bucket_count = len(keys) // KEYS_PER_BUCKET + 1
        buckets = np.zeros(bucket_count + 1, np.uint32)
        buckets[1:] = np.bincount((keys >> 32) * bucket_count >> 31, None, bucket_count).cumsum()
        dense_least = max(DENSE_LEAST, pages // DENSE_SHARE)
        dense = np.flatnonzero(counts >= dense_least)
        words = words_for(pages)
        bitmaps = np.zeros((len(dense), words), np.int64)
        ranks = np.empty((len(dense), words), np.uint16)  # Postings before each word.
        _fill_bitmaps(postings, dense, bitmaps, ranks)
        self._arrays = (*postings, skips, buckets, dense, bitmaps, ranks)
        self.row = (*map(address, self._arrays), bucket_count, dense_least, len(dense), words)


@kernel
def _walk(postings: Postings, pages: int, skips: Array) -> bool:
    """Fill in the skips, and tell whether every posting is in order and in bounds."""
    data = postings.positions
    at = 0
    for term in range(len(postings.keys)):
        last = -1
        for posting in range(np.int64(postings.starts[term]), np.int64(postings.starts[term + 1])):
            page = np.int64(postings.pages[posting])
            if page <= last or page >= pages or at >= len(data):
                return False
            last = page  # type: ignore[assignment]
            if not posting & ((1 << SKIP_SHIFT) - 1):
                skips[posting >> SKIP_SHIFT] = at
            length, at = read_varint(data, at)
            if length < 0 or length > len(data) - at or data[at + length - 1] >= 128:
                return False
            at += length
    return at == len(data)


@kernel
def _fill_bitmaps(postings: Postings, dense: Array, bitmaps: Array, ranks: Array) -> None:
    for row in range(len(dense)):
        for posting in range(postings.starts[dense[row]], postings.starts[dense[row] + 1]):
            page = np.int64(postings.pages[posting])
            bitmaps[row, page >> 6] |= 1 << (page & 63)
        total = 0
        for word in range(bitmaps.shape[1]):
            ranks[row, word] = total
            total += count_ones(bitmaps[row, word])
