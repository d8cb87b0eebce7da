"""A frame is four bytes of length, big-endian, and then that much msgpack."""

import struct
from collections.abc import Callable

from common.codec import encode
from common.errors import InvalidError

MAX_FRAME_BYTES = 128 << 20
_LENGTH = struct.Struct(">I")


def frame(value: object, limit: int = MAX_FRAME_BYTES) -> bytes:
    body = encode(value)
    if len(body) > limit:
        raise _too_large(len(body), limit)
    return _LENGTH.pack(len(body)) + body


class FrameSplitter:
    """Cuts a stream into the bodies of its frames."""

    def __init__(self, limit: int = MAX_FRAME_BYTES) -> None:
        self.missing = _LENGTH.size  # No frame can be whole until this much more has come.
        self._limit = limit
        self._pieces: list[bytes] = []

    def feed(self, data: bytes) -> list[memoryview]:
        if self._pieces:
            self._pieces.append(data)
            if len(data) < self.missing:
                self.missing -= len(data)
                return []
            data, self._pieces = b"".join(self._pieces), []
        view, bodies = memoryview(data), []
        at, left = 0, len(data)
        while left >= (needed := _LENGTH.size):
            (size,) = _LENGTH.unpack_from(data, at)
            if size > self._limit:
                raise _too_large(size, self._limit)
            if left < (needed := _LENGTH.size + size):
                break
            bodies.append(view[at + _LENGTH.size : at + needed])
            at, left = at + needed, left - needed
        self.missing = needed - left
        if left:
            self._pieces.append(data[at:])
        return bodies


def read_frame(read: Callable[[int], bytes], limit: int) -> memoryview:
    """Read one frame, and nothing after it. `read(n)` gives up to n bytes, and none at the end."""
    splitter = FrameSplitter(limit)
    while data := read(splitter.missing):
        if bodies := splitter.feed(data):
            return bodies[0]
    raise ConnectionResetError("the connection was closed")


def _too_large(size: int, limit: int) -> InvalidError:
    return InvalidError(f"A frame of {size:,} bytes is over the limit of {limit:,}.")
