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
        plain: Any = msgpack.unpackb(data)
        return msgspec.convert(plain, kind, builtin_types=_AS_IS)
    except (ValueError, msgpack.UnpackException) as error:
        name = getattr(kind, "__name__", kind)
        raise InvalidError(f"Malformed {name}: {error or type(error).__name__}.") from error
