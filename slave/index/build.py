"""Pages to a segment."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from common.page import DEFINED_TERM, Fields, Section, unpack_fields
from common.text import filters
from common.text.keys import ADDRESS, HASH_BITS, KIND_BITS, PART, STEM, key_of
from common.text.scan import NEW_LINE
from slave.index.analysis import (
    END,
    FIELD,
    PAGE,
    START,
    Tokens,
    occurrences,
    sketches,
    titles_only,
    tokenise,
    words_of,
)
from slave.index.columns.layout import ROW_TOKENS
from slave.index.columns.postings import IN_HEADING, IN_TERM, IN_TITLE, Occurrences, invert
from slave.index.columns.ragged import Ragged
from slave.index.columns.texts import Texts
from slave.index.jit import Array, kernel, offsets_of
from slave.index.segment import LENGTH, PAGE_COLUMNS, SKETCH, STOP_TOKENS, Segment

MAX_HEADING_CHARS = 120  # As a hit shows it.
_VERSION = re.compile(r"\b[vV]\d+(?:\.\d+)*|\d+(?:\.\d+)+")


class Doc(NamedTuple):
    record: int  # The shard's serial number of this version of the page. Never used again.
    id: int
    url: str
    packed: bytes  # Its `Fields`.


class _Opened(NamedTuple):
    record: int
    id: int
    url: str
    fields: Fields


def build_segment(given: Sequence[Doc]) -> Segment:
    docs = [_Opened(doc.record, doc.id, doc.url, unpack_fields(doc.packed)) for doc in given]
    text = "".join([f"{doc.fields.title}\n{doc.fields.text}\n" for doc in docs])
    tokens = tokenise(text)
    words, spellings = words_of(text, tokens)
    sections = [_sections(doc.fields) for doc in docs]
    spans, text_offsets = _spans(docs, sections)
    spans[:, START : END + 1] = tokens.starts.searchsorted(spans[:, START : END + 1].astype("i4"))

    titles = spans[spans[:, FIELD] == IN_TITLE]
    text_starts = titles[:, END].copy()
    text_ends = np.append(titles[1:, START], len(tokens.starts))[: len(docs)]
    pages = np.zeros((len(docs), PAGE_COLUMNS), np.int64)
    for page, doc in enumerate(docs):
        pages[page, :SKETCH] = _facts(doc, sections[page])
    pages[:, LENGTH] = text_ends - text_starts
    pages[:, SKETCH:] = sketches(tokens, words, text_starts, text_ends)

    bounds = offsets_of([len(own) + 1 for own in sections])
    name_offsets: list[int] = []
    names = [_names(doc.fields, own, name_offsets) for doc, own in zip(docs, sections, strict=True)]

    langs = [doc.fields.lang or filters.guess_lang(doc.fields.text) for doc in docs]
    found = [occurrences(tokens, words, spans), _filters(docs, langs), _addresses(docs)]
    offered = np.flatnonzero(np.diff(spellings.offsets))
    spelling_keys, rows = np.unique(words.spelling_keys[offered], return_index=True)
    return Segment(
        pages,
        invert(Occurrences(*map(np.concatenate, zip(*found, strict=True)))),
        spelling_keys,
        spellings.take(offered[rows]),
        Ragged.of([f"{d.fields.filetype}\n{d.url}\n{d.fields.title}".encode() for d in docs]),
        Ragged.of(list(map(_facets, docs, langs))),
        _outlines(spans, titles, bounds, name_offsets),
        _lines(tokens.ties, text_starts, text_ends),
        _stops(
            tokens, text_offsets, [len(doc.fields.text) for doc in docs], text_starts, text_ends
        ),
        Ragged.of(names),
        Texts(Ragged.of([doc.packed for doc in given])),
    )


def _sections(fields: Fields) -> list[Section]:
    """Return the sections that lie within the text, in order and apart."""
    kept, reached = [], 0
    for section in fields.sections:
        if reached <= section.start <= section.end <= len(fields.text):
            kept.append(section)
            reached = section.end
    return kept


def _spans(docs: Sequence[_Opened], sections: list[list[Section]]) -> tuple[Array, list[int]]:
    """Return titles and headings as spans of the batch's characters, and where each text starts."""
    flat: list[int] = []
    text_offsets = []
    at = 0
    for page, doc in enumerate(docs):
        flat += page, at, at + len(doc.fields.title), IN_TITLE
        at += len(doc.fields.title) + 1
        text_offsets.append(at)
        for section in sections[page]:
            field = IN_TERM if section.level == DEFINED_TERM else IN_HEADING
            flat += page, at + section.start, at + section.end, field
        at += len(doc.fields.text) + 1
    return np.array(flat, np.int64).reshape(-1, 4), text_offsets


def _outlines(spans: Array, titles: Array, bounds: Array, name_offsets: list[int]) -> Ragged:
    outlines = spans[:, START:].astype(np.int32)
    outlines[:, 2] = name_offsets
    outlines[:, :2] -= (titles[spans[:, PAGE], START] - (spans[:, FIELD] != IN_TITLE))[:, None]
    return Ragged(bounds * outlines.shape[1] * outlines.itemsize, outlines.ravel().view(np.uint8))


def _stops(
    tokens: Tokens, firsts: list[int], sizes: list[int], starts: Array, ends: Array
) -> Ragged:
    """Each page's text is given as a span of characters, and as one of tokens."""
    offsets = offsets_of(np.maximum(-((starts - ends) // STOP_TOKENS), 1) + 1)
    stops = np.zeros(offsets[-1], np.int32)
    chars = np.array([firsts, sizes], np.int64)
    _count_bytes(tokens, chars, starts, offsets, stops)
    return Ragged(4 * offsets, stops.view(np.uint8))


@kernel
def _count_bytes(tokens: Tokens, chars: Array, starts: Array, offsets: Array, stops: Array) -> None:
    for page in range(len(starts)):
        own, at = stops[offsets[page] : offsets[page + 1]], chars[0, page]
        for stop in range(1, len(own)):
            end = chars[0, page] + chars[1, page]
            if stop + 1 < len(own):
                end = tokens.starts[starts[page] + stop * STOP_TOKENS] + 0
            size = end - at
            for code in tokens.codes[at:end]:
                size += (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)  # In UTF-8.
            own[stop], at = own[stop - 1] + size, end


def _lines(ties: Array, starts: Array, ends: Array) -> Ragged:
    offsets = offsets_of((ends - starts) // ROW_TOKENS + 1)
    bits = np.zeros(ROW_TOKENS * offsets[-1], np.bool_)
    tokens = np.flatnonzero(ties == NEW_LINE)
    pages = ends.searchsorted(tokens, "right")
    places = tokens - starts[pages]  # Below 0 in a title.
    bits[(ROW_TOKENS * offsets[pages] + places)[places >= 0]] = True
    bits[ROW_TOKENS * offsets[:-1] + ends - starts] = True
    return Ragged(4 * offsets, np.packbits(bits, bitorder="little"))


def _facts(doc: _Opened, sections: list[Section]) -> tuple[int, ...]:
    fields = doc.fields
    heading = fields.text[sections[0].start : sections[0].end] if sections else ""
    # Editions of one page differ in the version that their titles give.
    name = key_of(_VERSION.sub("", f"{fields.title}\n{heading}"), STEM)
    linked = min(max(1000 * fields.linked_chars // (len(fields.text) or 1), 0), 1000)
    return doc.record, doc.id, max(fields.date, 0), 0, linked, fields.canonical or doc.id, name


def _names(fields: Fields, sections: list[Section], offsets: list[int]) -> bytes:
    """Name each section by the nearest anchor at or before it, since a hit must link there.

    Where each one's name starts is added to `offsets`, after a 0 for the page's opening.
    """
    names = bytearray(1)
    offsets.append(0)
    for section in sections:
        if section.anchor:
            end = min(section.end, section.start + MAX_HEADING_CHARS)
            heading = fields.text[section.start : end] or section.label
            offsets.append(len(names))
            names += f"{section.anchor}\n{heading}".replace("\0", " ").encode() + b"\0"
        else:
            offsets.append(offsets[-1] if section.level == DEFINED_TERM else 0)
    return bytes(names)


def _facets(doc: _Opened, lang: str) -> bytes:
    return (
        f"{doc.url.partition('://')[2].partition('/')[0]}\n{doc.fields.filetype}\n{lang}".encode()
    )


def _filters(docs: Sequence[_Opened], langs: list[str]) -> Occurrences:
    keys: list[int] = []
    sizes = []
    for doc, lang in zip(docs, langs, strict=True):
        own = filters.site_keys_of_page(doc.url)
        keys += *own, filters.filetype_key(doc.fields.filetype), filters.lang_key(lang)
        sizes.append(len(own) + 2)
    pages = np.repeat(np.arange(len(docs), dtype=np.int32), sizes)
    return Occurrences(
        np.array(keys, np.int64), pages, np.zeros_like(pages), np.ones(len(keys), np.uint8)
    )


def _addresses(docs: Sequence[_Opened]) -> Occurrences:
    """Return the words of each page's path."""
    names = [filters.host_and_path(doc.url)[1] for doc in docs]
    found = titles_only([name.rpartition(".")[0] or name for name in names])
    words = found.keys & KIND_BITS <= PART
    keys, *rest = (column[words] for column in found)
    return Occurrences(keys & HASH_BITS | ADDRESS, *rest)
