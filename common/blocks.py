"""Bytes compressed in small blocks, so that a snippet opens one or two. A stored format.

After a checksum of the rest comes a table of where each block starts and the last one ends,
and then the blocks, which are Zstandard frames.
"""

import struct
import threading
from itertools import accumulate

import zstandard
from xxhash import xxh3_64_digest

BLOCK_BYTES = 4096
_TABLE = 8  # Where it starts.
_SPAN = struct.Struct("<II")
_EDGE = struct.Struct("<I")


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.compressor = zstandard.ZstdCompressor(level=3)
        self.decompressor = zstandard.ZstdDecompressor()


_own = _PerThread()


def compress(data: bytes) -> bytes:
    starts, pack = range(0, len(data), BLOCK_BYTES), _own.compressor.compress
    frames = [pack(data[start : start + BLOCK_BYTES]) for start in starts]
    edges = accumulate(map(len, frames), initial=_TABLE + _EDGE.size * (len(frames) + 1))
    rest = b"".join([*map(_EDGE.pack, edges), *frames])
    return xxh3_64_digest(rest) + rest


def is_sound(packed: bytes) -> bool:
    return len(packed) >= _TABLE + _EDGE.size and packed[:_TABLE] == xxh3_64_digest(packed[_TABLE:])


def decompress(packed: bytes, limit: int) -> bytes:
    """Raises ValueError if it is damaged, or holds a block more than `limit` needs."""
    if not is_sound(packed):
        raise ValueError("its checksum is wrong")
    (first,) = _EDGE.unpack_from(packed, _TABLE)
    room = BLOCK_BYTES * max((first - _TABLE) // _EDGE.size - 1, 0)
    if room > limit + BLOCK_BYTES:
        raise ValueError(f"it is over {limit >> 20} MiB")
    reader = _own.decompressor.stream_reader(packed[first:], read_across_frames=True)
    try:
        return reader.read(room)
    except zstandard.ZstdError as error:
        raise ValueError(str(error)) from error


def read(packed: memoryview, start: int, end: int) -> bytes:
    """Return a span of the bytes that were compressed. It must not be empty."""
    first, data, unpack = start // BLOCK_BYTES, b"", _own.decompressor.decompress
    for block in range(first, (end - 1) // BLOCK_BYTES + 1):
        low, high = _SPAN.unpack_from(packed, _TABLE + _EDGE.size * block)
        data += unpack(packed[low:high])
    return data[start - first * BLOCK_BYTES : end - first * BLOCK_BYTES]
