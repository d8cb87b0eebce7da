"""What link analysis knows about a shard's pages. A stored format."""

from collections.abc import Iterable

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from common.slots import SLOT_SHIFT


class Overlay(Struct, array_like=True):
    """Three tables, as columns of little-endian numbers. Rows come in no promised order."""

    # One row a page.
    ids: bytes = b""  # int64
    ranks: bytes = b""  # float32: PageRank, scaled so that an average page has 1.
    # One row for each distinct anchor text of a page.
    anchor_ids: bytes = b""  # int64
    anchor_counts: bytes = b""  # int32: how many pages link with this text.
    anchor_texts: bytes = b""  # See `lines_of`. As strings, they would take four times the memory.
    # A few incoming links of each page, for its stored copy.
    link_targets: bytes = b""  # int64
    link_sources: bytes = b""  # int64

    def within(self, slots: bytes) -> "Overlay":
        """Return the rows of the pages in these slots."""
        pages, anchors, links = (
            in_slots(np.frombuffer(ids, "<i8"), slots)
            for ids in (self.ids, self.anchor_ids, self.link_targets)
        )
        return Overlay(
            _rows(self.ids, "<i8", pages),
            _rows(self.ranks, "<f4", pages),
            _rows(self.anchor_ids, "<i8", anchors),
            _rows(self.anchor_counts, "<i4", anchors),
            _lines(self.anchor_texts, anchors),
            _rows(self.link_targets, "<i8", links),
            _rows(self.link_sources, "<i8", links),
        )

    def __add__(self, other: "Overlay") -> "Overlay":
        columns: Iterable[str] = self.__struct_fields__
        return Overlay(*(getattr(self, name) + getattr(other, name) for name in columns))

    def linking_to(self, page_id: int) -> list[int]:
        rows = np.frombuffer(self.link_targets, "<i8") == page_id
        return sorted(np.frombuffer(self.link_sources, "<i8")[rows].tolist())


def in_slots(ids: NDArray[np.int64], slots: bytes) -> NDArray[np.bool_]:
    """Tell for each page id whether it lies in the slot mask."""
    owned = np.unpackbits(np.frombuffer(slots, np.uint8), bitorder="little").view(np.bool_)
    return owned.take(ids >> SLOT_SHIFT)


def lines_of(texts: Iterable[str]) -> bytes:
    """Join texts in UTF-8, each ended by a newline."""
    return "".join([text.replace("\n", " ") + "\n" for text in texts]).encode()


def _lines(column: bytes, chosen: NDArray[np.bool_]) -> bytes:
    data = np.frombuffer(column, np.uint8)
    sizes = np.diff(np.flatnonzero(data == ord("\n")), prepend=-1)
    return data[np.repeat(chosen, sizes)].tobytes()


def _rows(column: bytes, dtype: str, chosen: NDArray[np.bool_]) -> bytes:
    return np.frombuffer(column, dtype)[chosen].tobytes()
