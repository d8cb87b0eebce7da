"""The constants of the score: one set for every site. docs/searching.md gives the formula."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from common.errors import InvalidError
from common.messages.search import SHAPE


@dataclass(frozen=True)
class Weights:
    # BM25F. What one occurrence counts in each field, where one in the body counts 1.
    title: float = 4.8
    heading: float = 1.0
    term: float = 4.5
    k1: float = 1.3
    b: float = 0.38
    link_k: float = 2.0  # As k1, for anchors, where one link counts 4.

    # Shares of a word's weight.
    anchors: float = 0.4
    part: float = 0.08  # The word is a piece of an identifier on the page.
    pieces: float = 0.15  # The page has a piece of an identifier in the query.
    joined: float = 0.2  # The page joins two words as the query does: `std::deque`.
    character: float = 0.2  # One character of a Chinese word.
    bridge: float = 0.6  # Two characters either side of a boundary between words.
    filler: float = 0.05  # A function word in a long query.
    synonym: float = 0.8
    completion: float = 0.6

    # Shares of the whole query's weight.
    whole: float = 0.35  # The query is a title, a heading or a defined term.
    whole_anchor: float = 0.7  # The query is the text of a link.
    pagerank: float = 0.22

    # Bonuses for the pages in the window, as shares of a word's weight. By how a page has it:
    titled: float = 0.12
    address: float = 0.3  # In its URL's path.
    form: float = 0.6  # With the same ending.
    capitals: float = 0.55  # With the same capitals.
    opener: float = 0.5  # At the start of a line, before a bracket or a colon.
    # And by where it has it:
    least_near: float = 0.1  # A word below this share of the weightiest earns none of these.
    adjacent: float = 0.55
    nearby: float = 0.3  # What a word counts when it is one place off, where adjacent counts 1.
    line: float = 0.55
    line_tokens: float = 8  # This many other words on the line halve its bonus.
    section: float = 0.45
    section_k: float = 1.0
    section_heading: float = 2.0  # What a section's heading adds to its count of a word.
    early: float = 0.25
    early_tokens: float = 50  # This many words before it halve its bonus.
    coverage: float = 0.15
    contents: float = 0.5  # The share of its bonuses that a page of nothing but links loses.

    def for_prose(self) -> "Weights":
        """Return the weights for a long query, which describes what it wants and names nothing."""
        return replace(
            self,
            k1=1.5 * self.k1,
            line=0.4 * self.line,
            section=0.5 * self.section,
            address=0,
            form=0,
            capitals=0,
            opener=0,
        )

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
    "anchors": {"anchors": 0, "whole_anchor": 0},
    "pagerank": {"pagerank": 0},
    "fields": {"title": 1, "heading": 1, "term": 1, "titled": 0, "section_heading": 0},
    "names": {"whole": 0},
    "parts": {"part": 0, "pieces": 0},
    "characters": {"character": 0},
    "fillers": {"filler": 1},
    "forms": {"form": 0, "capitals": 0},
    "openers": {"opener": 0},
    "url": {"address": 0},
    "proximity": {"adjacent": 0, "joined": 0, "bridge": 0},
    "lines": {"line": 0},
    "sections": {"section": 0},
    "earliness": {"early": 0},
    "coverage": {"coverage": 0},
    "contents": {"contents": 0},
    "bonuses": {"titled": 0, "address": 0, "form": 0, "capitals": 0, "opener": 0, "least_near": 2},
}
