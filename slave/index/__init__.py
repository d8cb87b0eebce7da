"""One shard's index, in memory. It knows nothing of SQL, sockets or epochs.

`build` turns pages into an immutable `segment`, `merge` joins segments, and `links` holds what
link analysis found. A `snapshot` of those answers the master with the kernels in `query`.
"""

import numpy as np

from common.codec import pack
from common.messages.search import SHAPE, Describe, Find
from common.overlay import Overlay
from common.page import Fields, pack_fields
from common.slots import ALL_SLOTS
from slave.index.analysis import forget_words
from slave.index.build import Doc, build_segment
from slave.index.columns.ragged import Ragged
from slave.index.columns.texts import Texts
from slave.index.links import LinkIndex
from slave.index.merge import merge_segments, plan_merge
from slave.index.segment import NewerFormatError, Segment, SegmentError
from slave.index.snapshot import Snapshot

__all__ = [
    "Doc",
    "LinkIndex",
    "NewerFormatError",
    "Ragged",
    "Segment",
    "SegmentError",
    "Snapshot",
    "Texts",
    "build_segment",
    "forget_words",
    "merge_segments",
    "plan_merge",
    "warm_up",
]


def warm_up() -> None:
    """Compile or load every kernel, by indexing and searching one page."""
    none = np.zeros(0, np.int64)
    segment = build_segment([Doc(1, 1, "file://shoal/page", pack_fields(Fields("Title", "Text")))])
    snapshot = Snapshot([merge_segments([segment], none)], none, LinkIndex(Overlay()))
    request = Find(b"", bytes(SHAPE.itemsize), 1)
    snapshot.answer(pack(request), ALL_SLOTS)
    snapshot.has_few_postings(request)
    snapshot.answer(pack(Describe(b"", [1], [])), ALL_SLOTS)
    snapshot.vocabulary(ALL_SLOTS)
