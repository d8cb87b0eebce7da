"""Typed values to msgpack bytes and back. Whatever is read is checked against its type.

What is stored goes through `pack` and `unpack`, on the format's reference library. Messages go
through `encode` and `decode`, which check as they parse and cost a query a tenth as much.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import msgpack
import msgspec

from common.errors import InvalidError

T = TypeVar("T")
_AS_IS = (bytes,)

encode: Callable[[object], bytes] = msgspec.msgpack.Encoder().encode
_decoder: Callable[[Any], Any] = functools.cache(msgspec.msgpack.Decoder)


def decode(data: bytes | memoryview | msgspec.Raw, kind: type[T]) -> T:
    try:
        value: T = _decoder(kind).decode(data)
    except (ValueError, RecursionError) as error:
        raise _malformed(kind, error) from error
    return value


def pack(value: object) -> bytes:
    packed: bytes = msgpack.packb(msgspec.to_builtins(value, builtin_types=_AS_IS))
    return packed


def unpack(data: bytes | memoryview, kind: type[T]) -> T:
    try:
        return msgspec.convert(msgpack.unpackb(data), kind, builtin_types=_AS_IS)
    except (ValueError, msgpack.UnpackException) as error:
        raise _malformed(kind, error) from error


def _malformed(kind: Any, error: Exception) -> InvalidError:
    cause = str(error) or type(error).__name__
    return InvalidError(f"Malformed {getattr(kind, '__name__', kind)}: {cause}.")
