"""An immutable batch of indexed pages, and its stored form."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import zstandard
from xxhash import xxh3_64_intdigest

from common.errors import ShoalError
from common.messages.search import SKETCH_BYTES
from common.text import ANALYSIS_VERSION
from slave.index.columns.layout import OUTLINE_COLUMNS, layout_of
from slave.index.columns.lookup import Lookup
from slave.index.columns.postings import MAX_PAGES, Postings
from slave.index.columns.ragged import Ragged
from slave.index.columns.texts import Texts
from slave.index.jit import Array

FORMAT_VERSION = 1
MAX_SEGMENT_BYTES = 256 << 20

# Columns of `Segment.pages`. LINKED is the share of the text inside links, in thousandths.
RECORD, ID, DATE, LENGTH, LINKED, CANONICAL, NAME, SKETCH = range(8)
PAGE_COLUMNS = SKETCH + SKETCH_BYTES // 8
STOP_TOKENS = 16  # A page's stops are where every 16th token starts in its text, and its end.

_MAGIC = b"SHOALSEG"
_HEADER = struct.Struct("<8sHHQ")  # The magic, both versions, and a checksum of the rest.
_FRAME = struct.Struct("<Q")
# Each stored array's type, and whether it mostly rises, and so is stored as differences.
_OFFSETS, _BYTES = ("<i8", True), ("u1", False)
_POSTINGS = [("<i8", True), ("<u4", True), ("<u2", True), ("<u2", False), ("u1", False)]
_RAGGED = {
    **dict.fromkeys(("spellings", "cards", "facets"), _BYTES),
    "outlines": ("<i4", False),
    "lines": _BYTES,
    "stops": ("<i4", True),
    "names": _BYTES,
}
_STORED = [("<i8", False), *_POSTINGS, ("<i8", True)]
_STORED += [half for data in _RAGGED.values() for half in (_OFFSETS, data)]


class SegmentError(ShoalError):
    """A stored segment is damaged or outdated. Its pages can be indexed again."""


class NewerFormatError(ShoalError):
    """A later release wrote this segment."""


@dataclass(eq=False)
class Segment:
    pages: Array  # int64, a row a page.
    postings: Postings
    spelling_keys: Array  # int64, ascending: the key of each row of `spellings`.
    spellings: Ragged
    # The rest have a row a page.
    cards: Ragged  # As a hit carries them.
    facets: Ragged  # See `Found.facets`.
    outlines: Ragged  # int32. The title comes first, as the heading of the text's opening.
    lines: Ragged  # uint32: the LINE_STARTS of its layout.
    stops: Ragged  # int32, in bytes: see STOP_TOKENS.
    names: Ragged  # Sections' anchors and headings, each pair ended by a NUL. The first is empty.
    texts: Texts  # Packed `Fields`. They are stored with their pages, and not again here.

    def __post_init__(self) -> None:
        count = len(self.pages)
        self.records: Array = self.pages[:, RECORD].copy()
        self.ids: Array = self.pages[:, ID].copy()
        if not (
            count <= MAX_PAGES
            and (self.pages[:, : SKETCH - 1] >= 0).all()
            and self.spellings.is_sound(len(self.spelling_keys))
            and all(column.is_sound(count) for column in (self.cards, self.facets, self.texts.rows))
            and self.names.is_sound(count, 1, 1)
            and self.outlines.is_sound(count, 4 * OUTLINE_COLUMNS, 1)
            and self.lines.is_sound(count, 4, 1)
            and self.stops.is_sound(count, 4, 1)
        ):
            raise ValueError("its columns are inconsistent")
        self.lookup = Lookup(self.postings, count)
        self.layout = layout_of(self.lines, self.outlines)
        self.lengths: Array = self.pages[:, LENGTH].astype(np.float32)
        self.by_id: Array = np.argsort(self.ids).astype(np.uint16)
        self.sorted_ids: Array = self.ids[self.by_id]
        self.record_range = (self.records.min(), self.records.max() + 1) if count else (0, 0)
        data, edges = self.facets.data.tobytes(), self.facets.offsets.tolist()
        numbers: dict[bytes, int] = {}
        own = [numbers.setdefault(data[start:end], len(numbers)) for start, end in pairwise(edges)]
        self.facet_numbers: Array = np.array(own, np.uint32)
        self.facet_names = [name.decode() for name in numbers]
        self.views = self.cards.data.data, self.names.data.data, self.texts.tables.data.data

    def _arrays(self) -> list[Array]:
        halves = [half for name in _RAGGED for half in getattr(self, name)]
        return [self.pages.ravel(), *self.postings, self.spelling_keys, *halves]

    @property
    def nbytes(self) -> int:
        """Its size, with a least size a page, so that a limit on bytes also limits pages."""
        least = len(self.pages) * (MAX_SEGMENT_BYTES // MAX_PAGES)
        return max(least, sum(array.nbytes for array in (*self._arrays(), self.texts.rows.data)))

    def pack(self) -> bytes:
        compressor = zstandard.ZstdCompressor(level=1)
        chunks = []
        for held, (kind, rising) in zip(self._arrays(), _STORED, strict=True):
            array = held.view(kind)
            if rising:
                array = np.diff(array, prepend=array.dtype.type(0))
            # All the low bytes, then all the next: the high ones compress to almost nothing.
            planes = array.view(np.uint8).reshape(-1, array.itemsize).T
            frame = compressor.compress(np.ascontiguousarray(planes).ravel().data)
            chunks += [_FRAME.pack(len(frame)), frame]
        body = b"".join(chunks)
        return (
            _HEADER.pack(_MAGIC, FORMAT_VERSION, ANALYSIS_VERSION, xxh3_64_intdigest(body)) + body
        )

    @staticmethod
    def records_in(data: bytes) -> list[int]:
        """Name the records whose texts `unpack` needs, in order."""
        with _reporting_damage():
            pages = next(_read_arrays(_checked_body(data)))
            records: list[int] = pages.reshape(-1, PAGE_COLUMNS)[:, RECORD].tolist()
        return records

    @classmethod
    def unpack(cls, data: bytes, texts: Texts) -> "Segment":
        with _reporting_damage():
            pages, *arrays = _read_arrays(_checked_body(data))
            ragged = map(Ragged, arrays[6::2], (array.view(np.uint8) for array in arrays[7::2]))
            columns = dict(zip(_RAGGED, ragged, strict=True))
            return cls(
                pages.reshape(-1, PAGE_COLUMNS),
                Postings(*arrays[:5]),
                arrays[5],
                **columns,
                texts=texts,
            )


@contextmanager
def _reporting_damage() -> Iterator[None]:
    try:
        yield
    except (ValueError, struct.error, zstandard.ZstdError) as error:
        raise SegmentError(f"An index segment is damaged: {error}.") from error


def _checked_body(data: bytes) -> memoryview:
    magic, layout, analysis, checksum = _HEADER.unpack_from(data)
    if magic != _MAGIC:
        raise ValueError("it does not start as a segment does")
    versions = (
        f"format {layout} and analysis {analysis}, "
        f"but this release has {FORMAT_VERSION} and {ANALYSIS_VERSION}"
    )
    if layout > FORMAT_VERSION or analysis > ANALYSIS_VERSION:
        raise NewerFormatError(f"An index segment has {versions}. Upgrade this slave.")
    if (layout, analysis) != (FORMAT_VERSION, ANALYSIS_VERSION):
        raise SegmentError(f"An index segment has {versions}.")
    body = memoryview(data)[_HEADER.size :]
    if xxh3_64_intdigest(body) != checksum:
        raise ValueError("its checksum is wrong")
    return body


def _read_arrays(body: memoryview) -> Iterator[Array]:
    decompressor = zstandard.ZstdDecompressor()
    for kind, rising in _STORED:
        (size,) = _FRAME.unpack_from(body)
        frame, body = body[_FRAME.size :][:size], body[_FRAME.size :][size:]
        if zstandard.frame_content_size(frame) > 8 * MAX_SEGMENT_BYTES:
            raise ValueError("an array is larger than any segment")
        planes = np.frombuffer(decompressor.decompress(frame), np.uint8)
        width = np.dtype(kind).itemsize
        array: Array = np.empty(len(planes) // width, kind)
        for byte, plane in enumerate(planes.reshape(width, len(array))):
            array.view(np.uint8)[byte::width] = plane
        yield np.cumsum(array, dtype=kind, out=array) if rising else array
