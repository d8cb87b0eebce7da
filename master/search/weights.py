"""The constants of the score: one set for every site. docs/searching.md gives the formula."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from common.errors import InvalidError
from common.messages.search import SHAPE


@dataclass(frozen=True)
class Weights:
    # BM25F: what one occurrence counts in each field, where one in the body counts 1.
    title: float = 4.8
    heading: float = 1.0
    term: float = 4.5
    k1: float = 1.3
    b: float = 0.45
    # Shares of a word's weight.
    anchors: float = 0.45
    link_k: float = 2.0  # As k1, for anchors. One link counts 4.
    part: float = 0.08  # The word is a piece of an identifier on the page.
    pieces: float = 0.15  # The page has a piece of an identifier in the query.
    form: float = 0.45  # The page spells the word as the query does.
    address: float = 0.2  # The word is in the page's file name.
    joined: float = 0.2  # The page joins two words as the query does: `std::deque`.
    character: float = 0.2  # One character of a Chinese word.
    bridge: float = 0.6  # Two characters either side of a word boundary.
    filler: float = 0.2  # A function word in a long query.
    synonym: float = 0.8
    completion: float = 0.6
    # Shares of the whole query's weight.
    whole: float = 0.35  # The query is a title, a heading or a defined term.
    whole_anchor: float = 0.6
    line: float = 0.35
    line_tokens: float = 8
    titled: float = 0.2
    opener: float = 0.45
    capitals: float = 0.4
    section_k: float = 1.0
    early: float = 0.25
    early_tokens: float = 50
    pagerank: float = 0.12
    # Bonuses for the best pages.
    least_near: float = 0.1  # A word below this share of the weightiest earns no bonus by place.
    adjacent: float = 0.55
    nearby: float = 0.3  # What a word counts when it is one place off, where adjacent counts 1.
    section: float = 0.35
    section_heading: float = 2.0
    coverage: float = 0.1
    contents: float = 0.5  # The share of its bonus that a page of nothing but links loses.

    def shape(self, mean_length: float) -> bytes:
        values = vars(self) | {"mean_length": mean_length}
        return np.array(tuple(values[name] for name in SHAPE.names or ()), SHAPE).tobytes()

    def without(self, signals: Iterable[str]) -> "Weights":
        changes: dict[str, float] = {}
        for signal in signals:
            if signal not in SIGNALS:
                known = ", ".join(SIGNALS)
                raise InvalidError(f"There is no signal {signal[:40]!r}. Choose from {known}.")
            changes |= SIGNALS[signal]
        return replace(self, **changes)


# What turning each signal off changes.
SIGNALS: dict[str, dict[str, float]] = {
    "fields": {"title": 1, "heading": 1, "term": 1, "section_heading": 1},
    "anchors": {"anchors": 0, "whole_anchor": 0},
    "pagerank": {"pagerank": 0},
    "names": {"whole": 0},
    "parts": {"part": 0, "pieces": 0},
    "forms": {"form": 0},
    "url": {"address": 0},
    "characters": {"character": 0},
    "proximity": {"adjacent": 0, "joined": 0, "bridge": 0},
    "sections": {"section": 0},
    "coverage": {"coverage": 0},
    "contents": {"contents": 0},
    "positions": {"least_near": 2},
}
