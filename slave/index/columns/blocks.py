"""A page's text, cut into small blocks that are compressed apart, for snippets.

A page's *stops* are the offsets in its text of every 16th token, and then the text's length.
A block is the text of 32 stops. After it come, each behind a NUL, the anchor and heading of
every section that the block touches, from the one that is open at its start. A page's blocks
follow a table of where each starts and the last ends.
"""

import struct
import threading
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate, islice

import zstandard

from slave.index.columns.ragged import Ragged

STOP_TOKENS = 16
BLOCK_STOPS = 32
BLOCK_TOKENS = STOP_TOKENS * BLOCK_STOPS
_SPAN = struct.Struct("<II")


def cut(text: str, stops: list[int], firsts: list[int], names: list[str]) -> list[bytes]:
    """Cut a text into blocks. Each section has its first token in `firsts`, and a name."""
    edges = [*stops[:-1:BLOCK_STOPS], len(text)]
    blocks = []
    for block in range(len(edges) - 1):
        opened = bisect_right(firsts, block * BLOCK_TOKENS) - 1
        closed = bisect_right(firsts, (block + 1) * BLOCK_TOKENS - 1)
        pieces = [text[edges[block] : edges[block + 1]].replace("\0", " "), *names[opened:closed]]
        blocks.append("\0".join(pieces).encode())
    return blocks


def compress(pages: Sequence[list[bytes]]) -> Ragged:
    blocks = [block for page in pages for block in page]
    compressor = zstandard.ZstdCompressor(level=1)
    # One call, since a thread that gives up the GIL for each block waits to get it back.
    packed = compressor.multi_compress_to_buffer(blocks) if blocks else ()  # type: ignore[arg-type]
    frames = (packed[index].tobytes() for index in range(len(blocks)))
    rows = []
    for page in pages:
        own = list(islice(frames, len(page)))
        table = accumulate(map(len, own), initial=4 * (len(own) + 1))
        rows.append(b"".join([struct.pack(f"<{len(own) + 1}I", *table), *own]))
    return Ragged.of(rows)


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.decompress = zstandard.ZstdDecompressor().decompress


_own = _PerThread()


def read(row: memoryview, block: int) -> list[str]:
    """Return a block's text, followed by its sections' names."""
    start, end = _SPAN.unpack_from(row, 4 * block)
    return _own.decompress(row[start:end]).decode().split("\0")
