"""Endless series of pages that no single URL gives away."""

import re
from dataclasses import dataclass, field

from common.messages.crawl import Outcome
from master.crawl.ledger import Row

MAX_DEPTH = 1000
MAX_SITEMAP_NESTING = 5
_STREAK = 20
_PAGES_PAST_STREAK = 300
_COPIES = 50
_COPIES_A_TEXT = 10
_REMEMBERED_TEXTS = 100_000
_TOKEN = re.compile(r"(?<![\w-])(?=[\w-]{16})[\w-]*?\d[\w-]*")


@dataclass
class _Shape:
    texts: set[int] = field(default_factory=set)
    copies: int = 0


class Traps:
    """What one round of one source has seen."""

    def __init__(self) -> None:
        self._past_streak = 0
        self._shapes: dict[str, _Shape] = {}
        self._texts = 0

    def note(self, row: Row, outcome: Outcome) -> None:
        self._past_streak += row.streak >= _STREAK
        key = _shape_of(row.url)
        if key is None or not outcome.text_hash:
            return
        shape = self._shapes.get(key)
        if shape and outcome.text_hash in shape.texts:
            shape.copies += 1
        elif self._texts < _REMEMBERED_TEXTS:
            self._shapes.setdefault(key, _Shape()).texts.add(outcome.text_hash)
            self._texts += 1
        else:
            # It can no longer be told whether its pages are mostly copies.
            self._shapes.pop(key, None)

    def refusal(self, row: Row) -> str | None:
        """Say why a URL that has no page yet is not worth fetching."""
        if row.depth > MAX_DEPTH:
            return f"It is more than {MAX_DEPTH} links from the seed."
        if row.sitemap and row.streak > MAX_SITEMAP_NESTING:
            return f"Sitemaps name sitemaps more than {MAX_SITEMAP_NESTING} times over."
        if row.streak >= _STREAK and self._past_streak > _PAGES_PAST_STREAK:
            return f"The last {row.streak} pages on the way here differed only in numbers or dates."
        shape = self._shapes.get(_shape_of(row.url) or "")
        if shape and shape.copies > _COPIES + _COPIES_A_TEXT * len(shape.texts):
            return f"{shape.copies} URLs like it only repeated other pages."
        return None


def _shape_of(url: str) -> str | None:
    """Return what is left of a URL without the parts where a session id could hide."""
    shape = _TOKEN.sub("*", url.partition("?")[0])
    return None if shape == url else shape
