"""A shard's hits, written ready for the wire, so that Python need not touch them one by one."""

import numpy as np

from common.messages import search as words
from common.messages.search import HIT_BYTES, SKETCH_BYTES
from slave.index import segment
from slave.index.jit import Array, big_endian, i64, inlined, kernel, u8

HIT = np.dtype([(name, "i8") for name in ("part", "page", "score", "bonus", "anchors", "pagerank")])
# In msgpack, each of these is followed by a 32-bit length.
_ARRAY, _BYTES = 0xDD, 0xC6
_HEAD_BYTES = 5


@kernel
def hit_rows(parts: Array, hits: Array, cards: bool) -> Array:
    """Return `Found.hits`, in msgpack."""
    size = _HEAD_BYTES
    for hit in hits:
        size += _HEAD_BYTES + HIT_BYTES + (_card(parts, hit.part, hit.page)[1] if cards else 0)
    out = np.empty(size, np.uint8)
    at = _put_head(np.int64(out.ctypes.data), _ARRAY, len(hits))  # type: ignore[arg-type]
    for hit in hits:
        card, size = _card(parts, hit.part, hit.page) if cards else (0, 0)
        at = _put_head(at, _BYTES, HIT_BYTES + size)
        row, facts = i64(at), i64(parts[hit.part].pages + 8 * hit.page * segment.PAGE_COLUMNS)
        row[words.SCORE_WORD], row[words.FINAL_WORD] = ~hit.score, ~(hit.score + hit.bonus)
        row[words.ID_WORD] = row[words.TIE_WORD] = facts[segment.ID]
        row[words.ANCHORS_WORD], row[words.PAGERANK_WORD] = hit.anchors, hit.pagerank
        row[words.CANONICAL_WORD] = facts[segment.CANONICAL]
        row[words.NAME_WORD], row[words.LENGTH_WORD] = facts[segment.NAME], facts[segment.LENGTH]
        for word in range(SKETCH_BYTES // 8):
            row[words.SKETCH_WORD + word] = facts[segment.SKETCH + word]
        for word in range(HIT_BYTES // 8):
            row[word] = big_endian(row[word])
        at += HIT_BYTES
        for byte in range(size):
            u8(at)[byte] = u8(card)[byte]
        at += size
    return out


@inlined
def _card(parts: Array, part: int, page: int) -> tuple[int, int]:
    """Return its address and its size."""
    offsets = i64(parts[part].card_offsets)
    return parts[part].cards + offsets[page], offsets[page + 1] - offsets[page]


@inlined
def _put_head(at: int, kind: int, length: int) -> int:
    u8(at)[0] = kind
    for byte in range(1, _HEAD_BYTES):
        u8(at)[byte] = length >> 8 * (_HEAD_BYTES - 1 - byte) & 255
    return at + _HEAD_BYTES
