"""The cluster's statistics and words: what weighs a query, completes it and corrects it."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

import numpy as np
import zstandard
from numpy.typing import NDArray

from common.codec import pack, unpack
from common.errors import ShoalError
from common.messages.search import Vocabulary
from common.text import ANALYSIS_VERSION
from common.text.vocabulary import add_up

FORMAT_VERSION = 1
MAX_WORDS = 1_000_000  # Rarer ones are still found, but not offered.
LEAST_RARITY = 0.05  # So that even a word on every page puts pages in order.
LEAST_TO_CORRECT = 3
LEAST_FOR_TWO_EDITS = 8
_HEADER = b"SHOALLEX" + bytes([FORMAT_VERSION, ANALYSIS_VERSION])
_ASSUMED_LENGTH = 500.0  # Until there are statistics.


def merge_vocabularies(parts: Sequence[bytes]) -> bytes:
    """Turn the shards' vocabularies into the stored form of a lexicon."""
    whole = add_up([unpack(part, Vocabulary) for part in parts])
    words, pages = whole.words.split("\n")[:-1], np.frombuffer(whole.word_pages, "<i4")
    order = np.array(sorted(range(len(words)), key=words.__getitem__), np.int64)
    kept = order[np.sort(np.argsort(-pages[order], kind="stable")[:MAX_WORDS])]
    whole.words = "".join([f"{words[row]}\n" for row in kept.tolist()])
    whole.word_pages = pages[kept].tobytes()
    return _HEADER + zstandard.ZstdCompressor(level=1, write_checksum=True).compress(pack(whole))


class Lexicon:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.pages = vocabulary.pages
        self.mean_length = max(vocabulary.tokens / self.pages, 1) if self.pages else _ASSUMED_LENGTH
        self._keys = memoryview(vocabulary.keys).cast("q")
        self._key_pages = memoryview(vocabulary.key_pages).cast("i")
        self._word_pages = np.frombuffer(vocabulary.word_pages, "<i4")
        # One string and its offsets take a tenth of the memory of a list.
        self._text = vocabulary.words
        codes = np.frombuffer(self._text.encode("utf-32-le"), np.uint32)
        self._edges = np.append(0, np.flatnonzero(codes == ord("\n")) + 1).astype(np.int32)
        lengths = np.diff(self._edges) - 1
        if (len(lengths), len(self._keys)) != (len(self._word_pages), len(self._key_pages)):
            raise ValueError("its columns differ in length")
        self._by_length = np.argsort(lengths, kind="stable").astype(np.int32)
        self._length_edges = np.append(0, np.bincount(lengths).cumsum()).tolist()
        self._letters = _letter_sets(codes, self._edges[:-1])[self._by_length]

    @classmethod
    def empty(cls) -> "Lexicon":
        return cls(add_up([]))

    @classmethod
    def load(cls, data: bytes) -> "Lexicon":
        try:
            if not data.startswith(_HEADER):
                raise ValueError("another release wrote it")
            return cls(unpack(zstandard.decompress(data[len(_HEADER) :]), Vocabulary))
        except (ValueError, TypeError, zstandard.ZstdError) as error:
            raise ShoalError(f"The stored lexicon must be rebuilt: {error}.") from error

    def pages_with(self, key: int) -> int:
        row = bisect_left(self._keys, key)
        return self._key_pages[row] if row < len(self._keys) and self._keys[row] == key else 0

    def rarity(self, pages: int) -> float:
        """BM25's inverse document frequency. A word newer than the lexicon counts as rare."""
        pages = min(max(pages, 1), self.pages)
        return max(math.log(1 + (self.pages - pages + 0.5) / (pages + 0.5)), LEAST_RARITY)

    def completions(self, prefix: str, limit: int) -> list[tuple[str, int]]:
        """Return the commonest words that start so, each with its number of pages."""
        rows = range(len(self._word_pages))
        first = bisect_left(rows, prefix, key=self._word)
        end = bisect_left(rows, prefix + "\U0010ffff", first, key=self._word)
        best = first + np.argsort(-self._word_pages[first:end], kind="stable")[:limit]
        return [(self._word(row), self._word_pages.item(row)) for row in best.tolist()]

    def correction(self, word: str) -> str | None:
        """Return the word that is fewest edits away, and of several, the likeliest."""
        from rapidfuzz.distance import OSA  # Not at start-up, which it would slow.

        if len(word) < LEAST_TO_CORRECT or word.isdigit():
            return None
        codes = np.frombuffer(word.encode("utf-32-le"), np.uint32)
        letters = _letter_sets(codes, np.zeros(1, np.int64))[0]
        last = len(self._length_edges) - 1
        for edits in (1, 2) if len(word) >= LEAST_FOR_TWO_EDITS else (1,):
            first = self._length_edges[min(len(word) - edits, last)]
            end = self._length_edges[min(len(word) + edits + 1, last)]
            # An edit adds at most one letter to a word's set, and takes at most one away.
            changed = self._letters[first:end] ^ letters
            near = np.flatnonzero(np.bitwise_count(changed) <= edits + 1)
            near = near[np.bitwise_count(changed[near] & letters) <= edits]
            rows = self._by_length[first + near]
            spans = zip(self._edges[rows].tolist(), self._edges[rows + 1].tolist(), strict=True)
            others = [self._text[start : stop - 1] for start, stop in spans]
            found = [
                (-_likelihood(word, other, self._word_pages.item(rows[index])), other)
                for index, other in enumerate(others)
                if OSA.distance(word, other, score_cutoff=edits) == edits
            ]
            if found:
                return min(found)[1]
        return None

    def _word(self, row: int) -> str:
        return self._text[self._edges.item(row) : self._edges.item(row + 1) - 1]


def _letter_sets(codes: NDArray[Any], starts: NDArray[Any]) -> NDArray[np.uint64]:
    """Give each word a bit for each of its characters."""
    bits = np.uint64(1) << (codes & 63).astype(np.uint8)
    bits[codes == ord("\n")] = 0
    sets: NDArray[np.uint64] = np.bitwise_or.reduceat(bits, starts)
    return sets


def _likelihood(typed: str, meant: str, pages: int) -> float:
    """People more often swap or drop letters than add or change them, and seldom the first."""
    slip = len(meant) > len(typed) or sorted(typed) == sorted(meant)
    return math.sqrt(pages) * (8 if slip else 1) * (4 if typed[0] == meant[0] else 1)
