"""Endings for the last word of a query, from the cluster's own words."""

from itertools import pairwise

from common.text.keys import STEM, key_of, pair_key
from common.text.scan import tokens
from common.text.words import fold
from master.search.chinese import HAN_RUN, Cutter
from master.search.dictionary import tokenizer
from master.search.lexicon import Lexicon
from master.search.query.parse import FILTERS, parse

MAX_SUGGESTIONS = 8
MAX_CANDIDATES = 300


def completions(query: str, lexicon: Lexicon, cutter: Cutter) -> list[str]:
    """Return whole queries, the likeliest first."""
    spans = tokens(query)
    if not spans or spans[-1].end < len(query) or parse(query)[-1][-1].field in FILTERS:
        return []
    start = spans[-1].start
    if not HAN_RUN.fullmatch(query[start:]):
        typed = fold(query[start:])
        words = [word for word, _ in lexicon.completions(typed, MAX_SUGGESTIONS)]
        if not words and (correction := lexicon.correction(typed)):
            words = [correction]
        return [query[:start] + word for word in words]

    run = fold(HAN_RUN.findall(query)[-1])
    found: list[str] = []
    # The last word may be a piece of a longer one, so the last two are tried first.
    words = cutter.cut(run)
    for typed in dict.fromkeys(["".join(words[-2:]), words[-1]]):
        own = [word for word in cutter.own_words if word.startswith(typed)]
        counts = tokenizer().FREQ.starting_with(typed)
        common = sorted(counts, key=counts.get, reverse=True)
        pages = {w: _pages_with(w, lexicon) for w in own + common[:MAX_CANDIDATES] if len(w) > 1}
        likely = sorted((word for word in pages if pages[word]), key=lambda w: (-pages[w], w))
        found += [query + word[len(typed) :] for word in likely]
    return list(dict.fromkeys(found))[:MAX_SUGGESTIONS]


def _pages_with(word: str, lexicon: Lexicon) -> int:
    """Return a bound: how many pages have the rarest pair of a Chinese word."""
    keys = [key_of(char, STEM) for char in word]
    return min(
        lexicon.pages_with(pair_key(first, second, STEM)) for first, second in pairwise(keys)
    )
