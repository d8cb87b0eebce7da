"""A column of byte strings, held in two arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from slave.index.jit import Array, kernel, offsets_of


class Ragged(NamedTuple):
    offsets: Array  # int64, one more than there are rows.
    data: Array  # uint8

    @classmethod
    def of(cls, rows: Sequence[bytes]) -> "Ragged":
        data = np.frombuffer(bytearray().join(rows), np.uint8)
        return cls(offsets_of(list(map(len, rows))), data)

    @classmethod
    def joined(cls, columns: Sequence["Ragged"]) -> "Ragged":
        sizes = np.concatenate([np.diff(column.offsets) for column in columns])
        return cls(offsets_of(sizes), np.concatenate([column.data for column in columns]))

    def row(self, index: int) -> memoryview:
        return self.data.data[self.offsets.item(index) : self.offsets.item(index + 1)]

    def take(self, rows: Array) -> "Ragged":
        starts = self.offsets[rows]
        offsets = offsets_of(self.offsets[rows + 1] - starts)
        data = np.empty(offsets[-1], np.uint8)
        _gather(self.data, starts, offsets, data)
        return Ragged(offsets, data)

    def is_sound(self, rows: int, item_bytes: int = 1, least_items: int = 0) -> bool:
        sizes = np.diff(self.offsets)
        return bool(
            len(self.offsets) == rows + 1
            and self.offsets[0] == self.offsets.min() == 0
            and self.offsets[-1] == len(self.data)
            and (sizes >= least_items * item_bytes).all()
            and not (sizes % item_bytes).any()
        )


@kernel
def _gather(source: Array, starts: Array, offsets: Array, target: Array) -> None:
    for row in range(len(starts)):
        old, new = source[starts[row] :], target[offsets[row] : offsets[row + 1]]
        for at in range(len(new)):
            new[at] = old[at]
