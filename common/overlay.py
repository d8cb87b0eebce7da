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
    anchor_texts: list[str] = []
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
            [self.anchor_texts[row] for row in np.flatnonzero(anchors).tolist()],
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


def _rows(column: bytes, dtype: str, chosen: NDArray[np.bool_]) -> bytes:
    return np.frombuffer(column, dtype)[chosen].tobytes()
