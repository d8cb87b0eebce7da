"""A parsed query to the steps that every shard runs."""

import functools
from collections.abc import Callable, Iterator
from itertools import islice

from msgspec import Struct

from common.messages import search as op
from common.messages.search import step
from common.text import filters
from common.text.keys import TITLE, WHOLE, as_kind
from common.text.scan import is_unspaced, tokens
from common.text.words import FUNCTION_WORDS, fold
from master.search.chinese import Cutter
from master.search.lexicon import Lexicon
from master.search.query.parse import FILTERS, MUST_NOT, Clause, day_start, parse
from master.search.query.synonyms import Synonyms
from master.search.query.terms import AND, NOT, PUSH, Analyser, Terms, all_of, scoring
from master.search.weights import Weights

MAX_COMPLETIONS = 256  # Shared by all of a query's prefixes.
TYPING_COMPLETIONS = 24
MAX_NAMING_WORDS = 4  # A longer query is taken as prose, as a question is.
MAX_SYNONYMS = 32
MAX_CORRECTIONS = 4
CACHED_CORRECTIONS = 2048
_QUESTION_WORDS = ("how", "what", "when", "where", "which", "who", "why")
_NEVER = 2**63 - 1


class Plan(Struct, gc=False):
    steps: bytes  # For round one. Empty if nothing can match.
    shape: bytes
    shown: bytes = b""  # For round two.
    suggestion: str | None = None


class Planner:
    """Plans queries for one lexicon, one tuning and one set of weights."""

    def __init__(
        self, lexicon: Lexicon, cutter: Cutter, synonyms: Synonyms, weights: Weights
    ) -> None:
        self._synonyms = synonyms
        self._naming = Analyser(lexicon, cutter, weights)
        self._prose = Analyser(lexicon, cutter, weights.for_prose())
        self._correction = functools.lru_cache(CACHED_CORRECTIONS)(lexicon.correction)

    def plan(self, query: str, typing: bool = False, correct: bool = False) -> Plan:
        groups = parse(query)
        words, prefixes = [], 0
        for group in groups:
            for clause in group:
                prefixes += clause.prefix
                if clause.sign != MUST_NOT and clause.field not in FILTERS:
                    words.append(clause)
        question = len(words) > 2 and words[0].text.lower() in _QUESTION_WORDS
        prose = question or len(words) > MAX_NAMING_WORDS
        analyser = self._prose if prose else self._naming
        limit = MAX_COMPLETIONS // (prefixes or 1)
        if typing and words and words[-1] is groups[-1][-1] and query[-1].isalnum():
            words[-1].prefix = not words[-1].quoted
            limit = min(limit, TYPING_COMPLETIONS)

        draft = _Draft(analyser, self._synonyms, limit, analyser.weights.filler if prose else 1.0)
        for group in groups:
            draft.add(group)
        steps = draft.matching()
        if not steps:
            return Plan(b"", analyser.shape)
        suggestion = draft.respell(query, self._correction) if correct else None
        scores, shown = draft.scores()
        return Plan(steps + scores, analyser.shape, shown, suggestion)

    def weighted(self, words: dict[str, float]) -> Plan:
        """Plan a query for any of these words, each with a share of its weight."""
        found = [self._prose.terms(word, share) for word, share in words.items()]
        matching = b"".join([terms.any_word for terms in found])
        scores = b"".join([terms.scores for terms in found])
        return Plan(matching and PUSH + matching + AND + scores, self._prose.shape)


class _Draft:
    """A plan in the making."""

    def __init__(self, analyser: Analyser, synonyms: Synonyms, limit: int, filler: float) -> None:
        self._analyser, self._synonyms = analyser, synonyms
        self._completions_limit, self._filler = limit, filler
        # Steps that match. A page needs one from each required list, and none of the excluded.
        self._optional: list[bytes] = []
        self._required: dict[object, list[bytes]] = {}
        self._excluded: list[bytes] = []
        self._words_required = False
        self._optional_stems: list[int] = []
        self._doubtful: dict[int, Clause] = {}  # Those with unknown words, by index in `ranked`.
        self.ranked: list[Terms] = []  # The query's own words, in order.
        self.extra: list[Terms] = []  # Synonyms and completions.

    def add(self, group: list[Clause]) -> None:
        first = group[0]
        strict, matching = first.sign == MUST_NOT, b""
        for clause in group:
            strict |= clause.required
        for clause in group:
            is_filter = clause.field in FILTERS
            matching += _filter(clause) if is_filter else self._add_words(clause, strict)
        if not matching and first.field not in FILTERS:
            return
        if first.sign == MUST_NOT:
            self._excluded.append(matching)
        elif strict:
            # A page has one site, type and language, so naming two means either.
            alike = len(group) == 1 and first.field in ("site", "filetype", "lang")
            self._required.setdefault(first.field if alike else first.start, []).append(matching)
        else:
            self._optional.append(matching)

    def _add_words(self, clause: Clause, strict: bool) -> bytes:
        """Note the terms that a clause ranks by, and return the steps that match it."""
        filler = self._filler != 1 and not strict and clause.text.lower() in FUNCTION_WORDS
        terms = self._analyser.terms(clause.text, self._filler if filler else 1.0)
        if not terms.stems:
            return b""
        in_title = clause.field == "title"
        steps = terms.exactly(in_title, clause.quoted) if strict else terms.any_word
        others: list[Terms] = []
        if clause.prefix:
            steps += self._complete(clause, strict and len(terms.stems) > 1, others)
        elif strict and self._synonyms.exist and not clause.quoted and clause.sign != MUST_NOT:
            others = self._equals(self._synonyms.of(terms.stems))
            steps += b"".join([other.exactly(in_title, False) for other in others])
        if clause.sign != MUST_NOT:
            if terms.unknown and not (others or self._synonyms.cover(terms.stems)):
                self._doubtful[len(self.ranked)] = clause
            self.ranked.append(terms)
            self.extra += others
            self._words_required |= strict
            self._optional_stems += () if strict else terms.stems
        return steps

    def _complete(self, clause: Clause, with_head: bool, others: list[Terms]) -> bytes:
        """Match the endings of a clause's last token, and add their terms to `others`."""
        start, end, _ = tokens(clause.text)[-1]
        if is_unspaced(clause.text[start]):
            return b""
        endings = self._analyser.completions(fold(clause.text[start:end]), self._completions_limit)
        if not endings.stems:
            return b""
        others.append(endings)
        in_title = clause.field == "title"
        titled = (step(op.TEXT, 0, as_kind(key, TITLE), 0) for key in endings.stems)
        needed = [b"".join(titled) if in_title else endings.any_word]
        if with_head:
            needed.append(self._analyser.terms(clause.text[:start]).exactly(in_title, False))
        return all_of(needed)

    def _equals(self, texts: Iterator[str]) -> list[Terms]:
        share = self._analyser.weights.synonym
        return [self._analyser.terms(t, share) for t in dict.fromkeys(islice(texts, MAX_SYNONYMS))]

    def matching(self) -> bytes:
        """Return the steps that choose pages, once every clause has been added."""
        if self._synonyms.exist:
            for other in self._equals(self._synonyms.within(self._optional_stems)):
                self._optional.append(other.exactly(False, False))
                self.extra.append(other)
        conditions = list(self._required.values())
        if self._optional and not self._words_required:
            conditions.append(self._optional)
        if not conditions:
            return b""
        steps = PUSH + (AND + PUSH).join(map(b"".join, conditions)) + AND
        return steps + PUSH + b"".join(self._excluded) + NOT if self._excluded else steps

    def respell(self, query: str, correction: Callable[[str], str | None]) -> str | None:
        """Correct the words that no page has. Corrections rank pages, but match none."""
        budget, suggestion = MAX_CORRECTIONS, query
        for index, clause in reversed(self._doubtful.items()):
            text = clause.text
            for start, end, word in reversed(self.ranked[index].unknown[:budget]):
                budget -= 1
                if meant := correction(word):
                    # The word as typed still scores, since it may be newer than the lexicon.
                    self.extra.append(self._analyser.terms(text[start:end]))
                    text = text[:start] + meant + text[end:]
            if text != clause.text:
                end = clause.start + len(clause.text)
                suggestion = suggestion[: clause.start] + text + suggestion[end:]
                self.ranked[index] = self._analyser.terms(text)
        return suggestion if suggestion != query else None

    def scores(self) -> tuple[bytes, bytes]:
        """Return the steps that score, and those for snippets."""
        weights = self._analyser.weights
        steps, shown = [], []
        weight = 0.0
        offset = last = whole = rarest = 0
        for terms in self.ranked + self.extra:
            steps.append(terms.scores)
            shown.append(terms.shown)
        for terms in self.ranked:
            rarest = terms.rarest if terms.rarest > rarest else rarest
        # The positions of very common words cost the most to read, and say the least.
        least = weights.least_near * rarest
        for terms in self.ranked:
            for key, rarity, at in terms.near:
                if rarity >= least:
                    steps.append(step(op.NEAR, offset + at - last, key, rarity))
                    last = offset + at
            offset += len(terms.stems)
            whole += sum(terms.stems)
            weight += terms.weight
        whole = as_kind(whole, WHOLE)
        steps += (
            scoring(op.SCORE_TEXT, whole, weight * weights.whole),
            scoring(op.SCORE_LINKS, whole, weight * weights.whole_anchor),
            scoring(op.SCORE_RANK, 0, (weight or 1) * weights.pagerank),
        )
        return b"".join(steps), b"".join(shown)


def _filter(clause: Clause) -> bytes:
    if clause.field in ("after", "before"):
        # A page with no date has 0, and is on neither side.
        day = max(day_start(clause.text) or 0, 1)
        return step(op.DATED, 0, *((day, _NEVER) if clause.field == "after" else (1, day)))
    if clause.field == "site":
        keys = filters.site_keys_of_query(clause.text)
    else:
        keys = [(filters.lang_key if clause.field == "lang" else filters.filetype_key)(clause.text)]
    return all_of([step(op.TEXT, 0, key, 0) for key in keys] or [b""])
