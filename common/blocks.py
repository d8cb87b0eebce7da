"""Bytes compressed in small blocks, so that a snippet opens one or two. A stored format.

After a checksum of the rest comes a table of where each block starts and the last one ends,
and then the blocks, which are Zstandard frames.
"""

import struct
import threading
from collections.abc import Callable
from itertools import accumulate

import zstandard
from xxhash import xxh3_64_digest

BLOCK_BYTES = 4096
TABLE_START = 8
_SPAN = struct.Struct("<II")
_EDGE = struct.Struct("<I")
Fetch = Callable[[int, int], bytes | memoryview]  # Given a size and an offset, as `os.pread` is.


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.compressor = zstandard.ZstdCompressor(level=3)
        self.decompressor = zstandard.ZstdDecompressor()


_own = _PerThread()


def compress(data: bytes) -> bytes:
    starts, pack = range(0, len(data), BLOCK_BYTES), _own.compressor.compress
    frames = [pack(data[start : start + BLOCK_BYTES]) for start in starts]
    edges = accumulate(map(len, frames), initial=TABLE_START + _EDGE.size * (len(frames) + 1))
    rest = b"".join([*map(_EDGE.pack, edges), *frames])
    return xxh3_64_digest(rest) + rest


def is_sound(packed: bytes) -> bool:
    return len(packed) >= TABLE_START + _EDGE.size and packed[:TABLE_START] == xxh3_64_digest(
        packed[TABLE_START:]
    )


def decompress(packed: bytes, limit: int) -> bytes:
    """Raises ValueError if it is damaged, or holds a block more than `limit` needs."""
    if not is_sound(packed):
        raise ValueError("its checksum is wrong")
    (first,) = _EDGE.unpack_from(packed, TABLE_START)
    room = BLOCK_BYTES * max((first - TABLE_START) // _EDGE.size - 1, 0)
    if room > limit + BLOCK_BYTES:
        raise ValueError(f"it is over {limit >> 20} MiB")
    reader = _own.decompressor.stream_reader(packed[first:], read_across_frames=True)
    try:
        return reader.read(room)
    except zstandard.ZstdError as error:
        raise ValueError(str(error)) from error


def read(table: memoryview, fetch: Fetch, at: int, start: int, end: int) -> bytes:
    """Return a span, not empty, of the bytes whose packed form is at `at` and begins as `table`."""
    (block, first), pieces = divmod(start, BLOCK_BYTES), []
    while block * BLOCK_BYTES < end:
        low, high = _SPAN.unpack_from(table, TABLE_START + _EDGE.size * block)
        pieces.append(_own.decompressor.decompress(fetch(high - low, at + low)))
        block += 1
    return b"".join(pieces)[first : first + end - start]
