"""A batch of text to tokens and occurrences. Python sees each distinct word, kernels the rest."""

import functools
import struct
import sys
from typing import NamedTuple

import numpy as np

from common.messages.search import SKETCH_BYTES
from common.text import keys, scan
from common.text.keys import FORM, JOIN, KIND_BITS, STEM, TITLE, WHOLE
from common.text.scan import BROKEN, DIGIT, JOINED, NEW_LINE, PAIRED
from common.text.words import index_keys
from slave.index.columns.postings import IN_TERM, IN_TITLE, Occurrences, number
from slave.index.columns.ragged import Ragged
from slave.index.jit import Array, inlined, inner, kernel, offsets_of

MAX_SPELLING_CHARS = 64  # A longer word is found, but never offered.
SKETCH_BINS = 2 * SKETCH_BYTES

# Columns of a table of spans. Each page has its title first, and then its headings in order.
PAGE, START, END, FIELD = range(4)

_scan = inner(scan.scan)
_as_kind = inner(keys.as_kind)
_pair_key = inner(keys.pair_key)
_opener_key = inner(keys.opener_key)
CLASSES = np.zeros(sys.maxunicode + 1, np.uint8)  # Filled in as characters turn up.


class Tokens(NamedTuple):
    codes: Array  # Of each character.
    classes: Array
    starts: Array  # Of each token.
    ends: Array
    ties: Array


@kernel
def tokens_in(utf32: bytes, known: Array) -> tuple[Tokens, bool]:
    """`known` is CLASSES. The tokens are right only if it had the class of every character."""
    codes = np.frombuffer(utf32, np.uint32)
    size = len(codes)
    classes, ties = np.empty(size, np.uint8), np.empty(size, np.uint8)
    least = 1
    for at in range(size):
        classes[at] = known[codes[at]]
        least = min(least, classes[at])
    starts, ends = np.empty(size, np.int32), np.empty(size, np.int32)
    count = _scan(classes, starts, ends, ties) if least else 0
    return Tokens(codes, classes, starts[:count], ends[:count], ties[:count]), least > 0


def learn_classes(utf32: bytes) -> None:
    codes = np.frombuffer(utf32, np.uint32)
    for code in np.unique(codes[CLASSES.take(codes) == 0]).tolist():
        CLASSES[code] = scan.class_of(code)


def tokenise(text: str) -> Tokens:
    utf32 = text.encode("utf-32-le")
    while not (found := tokens_in(utf32, CLASSES))[1]:
        learn_classes(utf32)
    return found[0]


@kernel
def _hash_tokens(tokens: Tokens, hashes: Array) -> None:
    for token in range(len(hashes)):
        value = 0
        for code in tokens.codes[tokens.starts[token] : tokens.ends[token]]:
            value = (value ^ (value >> 29) ^ np.int64(code)) * 0x2545F4914F6CDD1D + 1  # type: ignore[assignment]
        hashes[token] = value


@functools.lru_cache(maxsize=1 << 15)
def _analysed(token: str) -> bytes:
    """Return a token's keys and then its spelling, as one string to keep the cache small."""
    folded, found = index_keys(token)
    offered = len(found) > 1 and 1 < len(folded) <= MAX_SPELLING_CHARS and not folded.isdigit()
    spelling = folded.encode() + b"\n" if offered else b""
    return struct.pack(f"<B{len(found)}q", len(found), *found) + spelling


def forget_words() -> None:
    """Give up the memory of what only indexing needs."""
    _analysed.cache_clear()


class Words(NamedTuple):
    """The distinct words of a batch."""

    of_token: Array  # Each token's word.
    offsets: Array  # Each word's span of `keys`, which starts with its stem and ends with its form.
    keys: Array

    @property
    def spelling_keys(self) -> Array:
        forms: Array = self.keys[self.offsets[1:] - 1]
        return forms


def words_of(text: str, tokens: Tokens) -> tuple[Words, Ragged]:
    """Return the distinct words and their spellings, each ended by a newline or else empty."""
    hashes = np.empty(len(tokens.starts), np.int64)
    _hash_tokens(tokens, hashes)
    of_token, firsts = number(hashes)
    spans = zip(tokens.starts[firsts].tolist(), tokens.ends[firsts].tolist(), strict=True)
    records = Ragged.of([_analysed(text[start:end]) for start, end in spans])
    # Cut each record into three rows: its count, its keys and its spelling.
    starts = records.offsets[:-1]
    cuts = np.column_stack([starts, starts + 1, starts + 1 + 8 * records.data[starts].astype(int)])
    thirds = Ragged(np.append(cuts, len(records.data)), records.data)
    rows = 3 * np.arange(len(starts))
    found = thirds.take(rows + 1)
    return Words(of_token, found.offsets // 8, found.data.view(np.int64)), thirds.take(rows + 2)


@inlined
def _put(out: Occurrences, at: int, key: int, page: int, position: int, field: int) -> int:
    out.keys[at] = key
    out.pages[at] = page
    out.positions[at] = position
    out.fields[at] = field
    return at + 1


@inner
def _put_wholes(tokens: Tokens, words: Words, span: Array, out: Occurrences, at: int) -> int:
    """Emit what a query may equal: the span, and the span less its numbering and its tail."""
    page, field = span[PAGE], span[FIELD]
    entire = core = last = 0
    ended = False
    for token in range(span[START], span[END]):
        stem = words.keys[words.offsets[words.of_token[token]]]
        entire += stem
        ended |= core != 0 and tokens.ties[token] >= BROKEN
        if not ended and (core or tokens.classes[tokens.starts[token]] != DIGIT):
            core += stem
            last = stem
    if entire:
        at = _put(out, at, _as_kind(entire, WHOLE), page, 0, field)
    if core and core != entire:
        at = _put(out, at, _as_kind(core, WHOLE), page, 0, field)
    if field == IN_TERM and ended and last != core:
        at = _put(out, at, _as_kind(last, WHOLE), page, 0, field)  # The name in a signature.
    return at


@kernel
def _emit(tokens: Tokens, words: Words, spans: Array, out: Occurrences) -> int:
    at = position = previous = 0
    for row in range(len(spans)):
        page, heading_end, heading = spans[row, PAGE], spans[row, END], spans[row, FIELD]
        at = _put_wholes(tokens, words, spans[row], out, at)
        end = spans[row + 1, START] if row + 1 < len(spans) else len(tokens.starts)
        # A position is left out after the title, so that no phrase runs on into the text.
        if heading == IN_TITLE:
            position = 0
        for token in range(spans[row, START], end):
            field = heading if token < heading_end else 1
            here = position + (field != IN_TITLE)
            word = words.of_token[token]
            stem = words.keys[words.offsets[word]]
            for index in range(words.offsets[word], words.offsets[word + 1]):
                key = words.keys[index]
                at = _put(out, at, key, page, here, field)
                if field == IN_TITLE and key & KIND_BITS != FORM:
                    at = _put(out, at, _as_kind(key, TITLE), page, here, field)
            tie = tokens.ties[token]
            if tie == PAIRED or tie == JOINED:  # noqa: SIM109
                key = _pair_key(previous, stem, STEM if tie == PAIRED else JOIN)
                at = _put(out, at, key, page, here - 1, field)
                if field == IN_TITLE and tie == PAIRED:
                    at = _put(out, at, _as_kind(key, TITLE), page, here - 1, field)
            if (
                tie == BROKEN
                and field != IN_TITLE
                and token > spans[row, START]
                and tokens.ties[token - 1] == NEW_LINE
            ):
                at = _put(out, at, _opener_key(previous), page, 0, field)
            previous = stem
            position += 1
    return at


def occurrences(tokens: Tokens, words: Words, spans: Array) -> Occurrences:
    """List every key of every token. Spans are counted in tokens."""
    keys_of_tokens = int(np.diff(words.offsets).take(words.of_token).sum())
    room = 2 * (keys_of_tokens + len(tokens.starts)) + 3 * len(spans)
    out = Occurrences(*(np.empty(room, kind) for kind in (np.int64, np.int32, np.int32, np.uint8)))
    count = _emit(tokens, words, spans, out)
    return Occurrences(*(column[:count] for column in out))


def titles_only(titles: list[str]) -> Occurrences:
    """Analyse short texts, each as the title of a page that has nothing else."""
    text = "\n".join(titles)
    tokens = tokenise(text)
    edges = tokens.starts.searchsorted(offsets_of([len(title) + 1 for title in titles], np.int32))
    pages = np.arange(len(titles))
    spans = np.column_stack([pages, edges[:-1], edges[1:], np.full(len(titles), IN_TITLE)])
    return occurrences(tokens, words_of(text, tokens)[0], spans)


@kernel
def _least_hashes(tokens: Tokens, hashes: Array, starts: Array, ends: Array, least: Array) -> None:
    for page in range(len(starts)):
        first = second = 0
        for token in range(starts[page], ends[page]):
            third = hashes[token] + (tokens.ties[token] == JOINED) * (KIND_BITS + 1)
            value = _pair_key(_pair_key(first, second, STEM), third, STEM)
            column = value >> 57
            least[page, column] = min(least[page, column], value >> 8 & (1 << 48) - 1)
            first, second = second, third


def sketches(tokens: Tokens, words: Words, starts: Array, ends: Array) -> Array:
    """Summarise each run of tokens by the least hash of three words in a row, in each of 64 bins.

    Two texts agree in about the share of bins that they share of their triples. A bin is 4 bits,
    and 0 if it is empty.
    """
    empty = 1 << 48
    least = np.full((len(starts), SKETCH_BINS), empty, np.int64)
    _least_hashes(
        tokens,
        np.add.reduceat(words.keys, words.offsets[:-1]).take(words.of_token),
        starts,
        ends,
        least,
    )
    nibbles = np.where(least == empty, 0, least % 15 + 1).astype(np.uint8)
    packed: Array = nibbles[:, ::2] << 4 | nibbles[:, 1::2]
    return packed.view(np.int64)
