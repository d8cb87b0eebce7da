"""A parsed query to the steps that every shard runs."""

import functools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from common.messages import search as op
from common.messages.search import step
from common.text import filters
from common.text.keys import TITLE, WHOLE, as_kind
from common.text.scan import is_unspaced, tokens
from common.text.words import FUNCTION_WORDS, fold, stem_key
from master.search.chinese import Cutter
from master.search.lexicon import Lexicon
from master.search.parse import FILTERS, MUST_NOT, Clause, day_start, parse
from master.search.terms import AND, NOT, PUSH, Analyser, Terms, all_of, scoring
from master.search.weights import Weights

MAX_COMPLETIONS = 256  # Shared by all of a query's prefixes.
TYPING_COMPLETIONS = 24
MAX_NAMING_WORDS = 4  # A longer query is taken as prose.
MAX_SYNONYMS = 32
MAX_CORRECTIONS = 4
CACHED_WORDS = 8192
_NEVER = 2**63 - 1


class Plan(NamedTuple):
    steps: bytes  # For round one. Empty if nothing can match.
    shown: bytes  # For round two.
    suggestion: str | None


def stems_of(text: str) -> tuple[int, ...]:
    return tuple(stem_key(fold(text[start:end])) for start, end, _ in tokens(text))


class Synonyms:
    def __init__(self, groups: Iterable[list[str]]) -> None:
        self._others: dict[tuple[int, ...], list[list[str]]] = {}
        for group in groups:
            for stems in set(map(stems_of, group)):
                self._others.setdefault(stems, []).append(group)
        self._lengths = sorted({len(stems) for stems in self._others} - {0})

    def of(self, stems: tuple[int, ...]) -> Iterator[str]:
        groups = self._others.get(stems, ())
        return (text for group in groups for text in group if stems_of(text) not in (stems, ()))

    def within(self, stems: tuple[int, ...]) -> Iterator[str]:
        for length in self._lengths:
            for start in range(len(stems) - length + 1):
                yield from self.of(stems[start : start + length])


class Planner:
    """Plans queries for one lexicon, one tuning and one set of weights."""

    def __init__(
        self, lexicon: Lexicon, cutter: Cutter, synonyms: Synonyms, weights: Weights
    ) -> None:
        self.shape = weights.shape(lexicon.mean_length)
        self._synonyms, self._weights = synonyms, weights
        self._analyser = analyser = Analyser(lexicon, cutter, weights)
        self._terms = functools.lru_cache(CACHED_WORDS)(analyser.terms)
        self._completions = functools.lru_cache(64)(analyser.completions)
        self._correction = functools.lru_cache(CACHED_WORDS)(lexicon.correction)

    def plan(self, query: str, typing: bool = False, correct: bool = False) -> Plan:
        groups = parse(query)
        prefixes = sum(clause.prefix for group in groups for clause in group)
        limit = MAX_COMPLETIONS // (prefixes or 1)
        unfinished = groups[-1][-1] if typing and groups and query[-1].isalnum() else None
        optional: list[bytes] = []
        required: dict[object, list[bytes]] = {}
        excluded: list[bytes] = []
        said: list[tuple[Clause, Terms]] = []  # The words to rank by, in order.
        extra: list[Terms] = []
        loose: list[int] = []
        words_required = False
        prose = len(groups) > MAX_NAMING_WORDS

        for group in groups:
            strict = group[0].sign == MUST_NOT or any(clause.required for clause in group)
            matching = []
            for clause in group:
                if clause.field in FILTERS:
                    matching.append(_filter(clause))
                    continue
                filler = prose and not strict and clause.text.lower() in FUNCTION_WORDS
                terms = self._terms(clause.text, self._weights.filler if filler else 1.0)
                if not terms.stems:
                    continue
                if clause is unfinished and not (clause.quoted or clause.sign == MUST_NOT):
                    clause, limit = clause._replace(prefix=True), min(limit, TYPING_COMPLETIONS)
                steps, others = self._match(clause, terms, strict, limit)
                matching.append(steps)
                if clause.sign != MUST_NOT:
                    said.append((clause, terms))
                    extra += others
                    words_required |= strict
                    loose += () if strict else terms.stems
            if group[0].sign == MUST_NOT:
                excluded += matching
            elif not strict:
                optional += matching
            elif matching:
                # A page has one site, type and language, so naming two means either.
                alike = len(group) == 1 and group[0].field in ("site", "filetype", "lang")
                required.setdefault(group[0].field if alike else id(group), []).extend(matching)

        if not (optional or required):
            return Plan(b"", b"", None)
        for other in self._equals(self._synonyms.within(tuple(loose))):
            optional.append(other.exactly(False, False))
            extra.append(other)
        conditions = [*required.values(), *([optional] if optional and not words_required else [])]
        steps = b"".join([PUSH + b"".join(condition) + AND for condition in conditions])
        if excluded:
            steps += PUSH + b"".join(excluded) + NOT

        ranked = [terms for _, terms in said]
        suggestion = self._respell(query, said, ranked, extra) if correct else None
        steps += self._scores(ranked, prose) + b"".join([terms.scores for terms in extra])
        return Plan(steps, b"".join([terms.shown for terms in ranked + extra]), suggestion)

    def weighted(self, words: dict[str, float]) -> bytes:
        """Return the steps of a query for any of these words, each with a share of its weight."""
        found = [self._analyser.terms(word, share) for word, share in words.items()]
        matching = b"".join([terms.any_word for terms in found])
        return matching and PUSH + matching + AND + b"".join([terms.scores for terms in found])

    def _match(
        self, clause: Clause, terms: Terms, strict: bool, limit: int
    ) -> tuple[bytes, list[Terms]]:
        """Return the steps that match a clause, and the other terms that they bring in."""
        in_title = clause.field == "title"
        steps = terms.exactly(in_title, clause.quoted) if strict else terms.any_word
        others = []
        if clause.prefix:
            start, end, _ = tokens(clause.text)[-1]
            if not is_unspaced(clause.text[start]):
                endings = self._completions(fold(clause.text[start:end]), limit)
                titled = (step(op.TEXT, 0, as_kind(key, TITLE), 0) for key in endings.stems)
                completed = [b"".join(titled) if in_title else endings.any_word]
                if strict and len(terms.stems) > 1:
                    completed.append(self._terms(clause.text[:start]).exactly(in_title, False))
                steps += all_of(completed)
                others.append(endings)
        elif strict and not clause.quoted and clause.sign != MUST_NOT:
            others = self._equals(self._synonyms.of(tuple(terms.stems)))
            steps += b"".join([other.exactly(in_title, False) for other in others])
        return steps, others

    def _equals(self, texts: Iterator[str]) -> list[Terms]:
        distinct = dict.fromkeys(text for text, _ in zip(texts, range(MAX_SYNONYMS), strict=False))
        return [self._terms(text, self._weights.synonym) for text in distinct]

    def _respell(
        self, query: str, said: list[tuple[Clause, Terms]], ranked: list[Terms], extra: list[Terms]
    ) -> str | None:
        """Correct the words that no page has. Corrections rank pages, but match none."""
        budget, suggestion = MAX_CORRECTIONS, query
        for index in reversed(range(len(said))):
            clause, terms = said[index]
            if not terms.unknown or clause.prefix or any(self._synonyms.of(tuple(terms.stems))):
                continue
            text = clause.text
            for start, end, word in reversed(terms.unknown[:budget]):
                budget -= 1
                text = text[:start] + (self._correction(word) or text[start:end]) + text[end:]
            if text != clause.text:
                end = clause.start + len(clause.text)
                suggestion = suggestion[: clause.start] + text + suggestion[end:]
                ranked[index] = self._terms(text)
                # The word as typed may be newer than the lexicon.
                extra += [self._terms(clause.text[start:end]) for start, end, _ in terms.unknown]
        return suggestion if suggestion != query else None

    def _scores(self, ranked: list[Terms], prose: bool) -> bytes:
        weights = self._weights
        steps = []
        weight = 0.0
        offset = last = whole = 0
        # The positions of very common words cost the most to read, and say the least.
        least = weights.least_near * max([near[1] for t in ranked for near in t.near], default=0)
        for terms in ranked:
            steps.append(terms.scores if prose else terms.scores + terms.naming)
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
        return b"".join(steps)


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
