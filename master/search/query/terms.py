"""What one clause's text asks of a shard: the pages it matches, and the keys that score."""

import functools
import re
from collections.abc import Iterator
from itertools import pairwise

from msgspec import Struct

from common.messages import search as op
from common.messages.search import UNIT, step
from common.text.keys import (
    ADDRESS,
    FORM,
    JOIN,
    PART,
    STEM,
    TITLE,
    as_kind,
    key_of,
    opener_key,
    pair_key,
)
from common.text.scan import HAN, JOINED, PAIRED, is_unspaced, tokens
from common.text.words import capitals, fold, split, stem_key
from master.search.chinese import HAN_RUN, Cutter
from master.search.lexicon import Lexicon
from master.search.weights import Weights

CACHED_WORDS = 8192
CACHED_BYTES = 48  # Of UTF-8. A longer text has many steps, and seldom comes twice.
CACHED_PREFIXES = 64

PUSH, AND, OR, NOT = (step(code, 0, 0, 0) for code in (op.PUSH, op.AND, op.OR, op.NOT))
_SCRIPT_RUN = re.compile(f"[{HAN}]+|[^{HAN}]+")


class Terms(Struct, gc=False):
    """Fields of bytes are steps. Those that match add pages to the set on top of the stack."""

    stems: list[int] = []  # One a token.
    any_word: bytes = b""  # Matches as words that are not required do.
    phrase: list[tuple[int, int]] = []  # Keys and their offsets.
    scores: bytes = b""
    shown: bytes = b""
    near: list[tuple[int, int, int]] = []  # Key, weight and offset.
    rarest: int = 0  # The greatest of those weights.
    weight: float = 0.0
    unknown: list[tuple[int, int, str]] = []  # Spans, and their words.

    def exactly(self, in_title: bool, quoted: bool) -> bytes:
        """Return steps that match as required and excluded words do."""
        if len(self.phrase) == 1 and not (in_title or quoted):
            return holding(self.phrase[0][0])
        keys = [(as_kind(key, TITLE) if in_title else key, at) for key, at in self.phrase]
        if len(keys) == 1:
            return step(op.TEXT, 0, keys[0][0], 0)
        words = b"".join([step(op.WORD, at, key, 0) for key, at in keys])
        return words + step(op.PHRASE, len(keys), 0, 0)


def holding(key: int) -> bytes:
    """Match a stem as a word or as a piece of one, on a page or in a link to it."""
    part = as_kind(key, PART)
    on_page = step(op.TEXT, 0, key, 0) + step(op.TEXT, 0, part, 0)
    return on_page + step(op.LINKS, 0, key, 0) + step(op.LINKS, 0, part, 0)


def all_of(alternatives: list[bytes]) -> bytes:
    """Match the pages that each of several runs of steps matches."""
    if len(alternatives) == 1:
        return alternatives[0]
    return PUSH + alternatives[0] + b"".join(PUSH + steps + AND for steps in alternatives[1:]) + OR


def scoring(code: int, key: int, weight: float) -> bytes:
    return step(code, 0, key, int(weight * UNIT)) if weight else b""


class Analyser:
    def __init__(self, lexicon: Lexicon, cutter: Cutter, weights: Weights) -> None:
        self._lexicon, self._cutter, self.weights = lexicon, cutter, weights
        self.shape = weights.shape(lexicon.mean_length)
        self._word_terms = functools.lru_cache(CACHED_WORDS)(self._analyse)
        self.completions = functools.lru_cache(CACHED_PREFIXES)(self._complete)

    def terms(self, text: str, share: float = 1.0) -> Terms:
        """Analyse a text. `share` scales all its weights. The result may be shared."""
        short = len(text.encode()) <= CACHED_BYTES
        return self._word_terms(text, share) if short else self._analyse(text, share)

    def _analyse(self, text: str, share: float) -> Terms:
        terms = Terms()
        last_rarity = 0.0
        for run, tie in _runs(text):
            start, end = run[0]
            if is_unspaced(text[start]):
                self._add_unspaced(terms, [fold(text[a:b]) for a, b in run], share)
                continue
            rarity = self._add_word(terms, text[start:end], start, share)
            if tie == JOINED:
                key = pair_key(terms.stems[-2], terms.stems[-1], JOIN)
                terms.scores += scoring(
                    op.SCORE_TEXT, key, self.weights.joined * (rarity + last_rarity)
                )
            last_rarity = rarity
        terms.rarest = max([weight for _, weight, _ in terms.near], default=0)
        return terms

    def _complete(self, prefix: str, limit: int) -> Terms:
        """Return the terms of the words that start so. They share the rarity of them all."""
        found = self._lexicon.completions(prefix, limit)
        rarity = self._lexicon.rarity(sum(pages for _, pages in found))
        terms = Terms(weight=rarity)
        own = stem_key(prefix)
        for key in dict.fromkeys(stem_key(word) for word, _ in found):
            if key != own:
                terms.stems.append(key)
                terms.any_word += holding(key)
                self._score(terms, key, rarity * self.weights.completion, 1)
        return terms

    def _rarity(self, key: int) -> float:
        return self._lexicon.rarity(self._lexicon.pages_with(key))

    def _score(self, terms: Terms, key: int, weight: float, width: int) -> None:
        """Score a key on pages and in links. Snippets mark `width` tokens for it."""
        terms.scores += scoring(op.SCORE_TEXT, key, weight)
        terms.scores += scoring(op.SCORE_LINKS, key, weight * self.weights.anchors)
        if width:
            terms.shown += step(op.SHOW, width, key, int(weight * UNIT) + 1)

    def _add_word(self, terms: Terms, token: str, start: int, share: float) -> float:
        weights, lexicon = self.weights, self._lexicon
        folded = fold(token)
        key = stem_key(folded)
        pages, as_part = lexicon.pages_with(key), lexicon.pages_with(as_kind(key, PART))
        rarity = share * lexicon.rarity(pages or as_part)
        if not pages and not as_part:
            terms.unknown.append((start, start + len(token), folded))
        terms.phrase.append((key, len(terms.stems)))
        terms.near.append((key, int(rarity * UNIT), len(terms.stems)))
        terms.stems.append(key)
        terms.weight += rarity
        terms.any_word += holding(key)
        self._score(terms, key, rarity, 1)
        if as_part or not pages:
            part_rarity = share * lexicon.rarity(pages + as_part)
            self._score(terms, as_kind(key, PART), part_rarity * weights.part, 1)
        # Dashes are typed on purpose, where an ending often is not.
        if folded.startswith("--"):
            terms.scores += scoring(op.SCORE_TEXT, key_of(folded, FORM), rarity)
        signs = [
            (as_kind(key, TITLE), weights.titled),
            (as_kind(key, ADDRESS), weights.address),
            (opener_key(key), weights.opener),
            (key_of(folded, FORM), weights.form),
        ]
        if cased := capitals(token):
            signs.append((key_of(cased, FORM), weights.capitals))
        terms.scores += b"".join([scoring(op.HAS, sign, rarity * gain) for sign, gain in signs])
        pieces = [stem_key(piece) for piece in split(token)]
        if len(pieces) > 1 or (pieces and "_" in folded):
            terms.any_word += all_of([holding(piece) for piece in pieces])
            for piece in pieces:
                weight = share * weights.pieces * self._rarity(piece)
                terms.scores += scoring(op.SCORE_TEXT, piece, weight)
                terms.shown += step(op.SHOW, 1, piece, int(weight * UNIT) + 1)
        return rarity

    def _add_unspaced(self, terms: Terms, chars: list[str], share: float) -> None:
        """Score a run's words by their pairs of characters, and by much less, all else in it."""
        weights = self.weights
        singles = [key_of(char, STEM) for char in chars]
        pairs = [pair_key(first, second, STEM) for first, second in pairwise(singles)]
        offset = len(terms.stems)
        terms.stems += singles
        terms.phrase += [(key, offset + at) for at, key in enumerate(pairs or singles)]
        at = 0
        for size in self._word_sizes(chars):
            keys = pairs[at : at + size - 1] or [singles[at]]
            matching = [step(op.TEXT, 0, key, 0) + step(op.LINKS, 0, key, 0) for key in keys]
            # A long word is a compound, or in a script that we cannot cut: a piece will do.
            whole = size == 3 and HAN_RUN.match(chars[at])
            terms.any_word += all_of(matching) if whole else b"".join(matching)
            for index, key in enumerate(keys):
                rarity = share * self._rarity(key) * max(size / 2, 1) / len(keys)
                terms.weight += rarity
                terms.near.append((key, int(rarity * UNIT), offset + at + index))
                self._score(terms, key, rarity, min(size, 2))
                terms.scores += scoring(op.HAS, as_kind(key, TITLE), rarity * weights.titled)
            for key in singles[at : at + size] if size > 1 else ():
                self._score(terms, key, share * weights.character * self._rarity(key), 0)
            if at:
                bridge = pairs[at - 1]
                self._score(terms, bridge, share * weights.bridge * self._rarity(bridge), 0)
            at += size

    def _word_sizes(self, chars: list[str]) -> Iterator[int]:
        # A character may carry marks, which are left out to keep one letter to a token.
        for run in _SCRIPT_RUN.findall("".join(char[:1] or " " for char in chars)):
            yield from map(len, self._cutter.cut(run) if HAN_RUN.match(run) else [run])


def _runs(text: str) -> list[tuple[list[tuple[int, int]], int]]:
    """Group tokens into words and runs of unspaced characters, each with its tie to the last."""
    runs: list[tuple[list[tuple[int, int]], int]] = []
    for start, end, tie in tokens(text):
        if tie == PAIRED:
            runs[-1][0].append((start, end))
        else:
            runs.append(([(start, end)], tie))
    return runs
