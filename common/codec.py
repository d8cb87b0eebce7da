"""Typed values to msgpack bytes and back. Whatever is read is checked against its type."""

from typing import Any, TypeVar

import msgpack
import msgspec

from common.errors import InvalidError

T = TypeVar("T")
_AS_IS = (bytes,)


def pack(value: object) -> bytes:
    packed: bytes = msgpack.packb(msgspec.to_builtins(value, builtin_types=_AS_IS))
    return packed


def unpack(data: bytes | memoryview, kind: type[T]) -> T:
    try:
        plain: T = msgpack.unpackb(data)
    except (ValueError, msgpack.UnpackException) as error:
        raise InvalidError(f"Malformed msgpack: {error or type(error).__name__}.") from error
    return plain if kind is object else check(plain, kind)


def check(plain: Any, kind: type[T]) -> T:
    """Turn unpacked lists and maps into the type that they should be."""
    try:
        return msgspec.convert(plain, kind, builtin_types=_AS_IS)
    except ValueError as error:
        raise InvalidError(f"Malformed {getattr(kind, '__name__', kind)}: {error}.") from error
