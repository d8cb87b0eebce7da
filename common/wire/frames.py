"""A frame is four bytes of length, big-endian, and then that much msgpack."""

from collections.abc import Callable

from common.codec import pack
from common.errors import InvalidError

MAX_FRAME_BYTES = 128 << 20
_READ_BYTES = 1 << 16


def frame(value: object) -> bytes:
    body = pack(value)
    _check_size(len(body), MAX_FRAME_BYTES)
    return len(body).to_bytes(4) + body


class FrameReader:
    """Cuts a stream into frames. `read(n)` gives up to n bytes, and none at the end."""

    def __init__(self, read: Callable[[int], bytes]) -> None:
        self.reads = 0  # Lets a watcher tell a long frame that is arriving from silence.
        self._read = read
        self._buffer = bytearray()

    def next(self, limit: int = MAX_FRAME_BYTES) -> bytes:
        self._fill(4)
        size = int.from_bytes(self._buffer[:4])
        _check_size(size, limit)
        self._fill(4 + size)
        body = bytes(memoryview(self._buffer)[4 : 4 + size])
        del self._buffer[: 4 + size]
        return body

    def _fill(self, size: int) -> None:
        while (missing := size - len(self._buffer)) > 0:
            data = self._read(_READ_BYTES if missing < _READ_BYTES else 16 * _READ_BYTES)
            if not data:
                raise EOFError("the connection was closed")
            self.reads += 1
            self._buffer += data


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise InvalidError(f"A frame of {size:,} bytes is over the limit of {limit:,}.")
