"""How kernels are compiled and cached, and how they reach arrays by address.

Numba's handling of a list of segments costs more than a whole search. So a snapshot lists
its arrays' addresses in one table, keeps the arrays alive, and passes only the table.
"""

from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray
from xxhash import xxh3_64_hexdigest

import common.messages.search
import common.text

F = TypeVar("F", bound=Callable[..., Any])
Array = NDArray[Any]
Row = Any  # One row of a structured array. Kernels read its fields as attributes.
Pointer = Any


def _sources_digest() -> str:
    files = [
        *sorted(Path(__file__).parent.rglob("*.py")),
        *sorted(Path(common.text.__file__).parent.glob("*.py")),
        Path(common.messages.search.__file__),
    ]
    return xxh3_64_hexdigest(b"".join(file.read_bytes() for file in files))


_DIGEST = _sources_digest()
_INNER = dict(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False)  # noqa: C408


def kernel(function: F) -> F:
    """Compile a function that Python calls. It runs without the GIL."""
    assert isinstance(function, FunctionType)
    twin = FunctionType(function.__code__, function.__globals__)
    # Numba watches a kernel's own file only, and would miss a change to what it calls.
    twin.__qualname__ = f"{function.__name__}_{_DIGEST}"
    compiled: F = njit(twin, cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    return compiled


def inner(function: F) -> F:
    """Compile a function that only kernels call. It cannot allocate, and counts no references."""
    compiled: F = njit(function, **_INNER)
    return compiled


def inlined(function: F) -> F:
    """As `inner`, for a function that a hot loop calls."""
    compiled: F = njit(function, forceinline=True, **_INNER)
    return compiled


def _pointer_to(item: Any) -> Callable[[int], Pointer]:
    def cast(_: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.inttoptr(args[0], context.get_value_type(signature.return_type))

        return types.CPointer(item)(types.int64), generate

    compiled: Callable[[int], Pointer] = intrinsic(cast)
    return compiled


u8, u16, u32 = map(_pointer_to, (types.uint8, types.uint16, types.uint32))
i32, i64, f32 = map(_pointer_to, (types.int32, types.int64, types.float32))


def _on_word(instruction: Callable[[Any, Any], Any]) -> Callable[[int], int]:
    """Make a function of one int64 from what emits its instruction, given a builder and a word."""

    def typed(_: Any, word: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return instruction(builder, args[0])

        return types.int64(types.int64), generate

    compiled: Callable[[int], int] = intrinsic(typed)
    return compiled


def _prefetch(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer, number = cgutils.voidptr_t, cgutils.int32_t
        kind = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        # For reading, into every level of cache, as data.
        builder.call(function, [builder.inttoptr(args[0], pointer), *map(number, (0, 3, 1))])
        return context.get_dummy_value()

    return types.none(types.int64), generate


def _choose(_: Any, condition: Any, first: Any, second: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        chosen = builder.select(*args)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    kind = types.unliteral(first)
    return kind(types.boolean, kind, kind), generate


prefetch: Callable[[int], None] = intrinsic(_prefetch)  # Any address is harmless.
choose: Callable[[Any, Any, Any], Any] = intrinsic(_choose)  # As `if` and `else`, but no branch.
big_endian = _on_word(lambda builder, word: builder.bswap(word))
count_ones = _on_word(lambda builder, word: builder.ctpop(word))
leading_zeros = _on_word(lambda builder, word: builder.ctlz(word, cgutils.false_bit))


def address(array: Array) -> int:
    assert array.flags.c_contiguous
    return int(array.ctypes.data)


def offsets_of(sizes: Any, dtype: type = np.int64) -> Array:
    """Return where each of several runs starts, and then where the last one ends."""
    offsets: Array = np.zeros(len(sizes) + 1, dtype)
    offsets[1:] = np.cumsum(sizes)
    return offsets
