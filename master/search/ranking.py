"""The shards' hits as one list, with duplicates folded.

Each step looks only at the pages ranked before the one in hand, or at the window, which every
round fetches whole. So a deeper page of results continues the earlier ones exactly.
"""

from collections.abc import Sequence
from operator import itemgetter

from common.messages import search as hit
from common.messages.search import WINDOW, Found

NEAR_DUPLICATE = 0.88  # The share of two sketches' bins, and of two lengths, that must agree.
MAX_NAMESAKES = 24  # How many earlier hits of the same name a page is compared with.
_LOW_BITS = int("1" * 64, 16)  # One in each bin.
_final_order, _id, _canonical, _name = map(
    itemgetter, (hit.FINAL_ORDER, hit.ID, hit.CANONICAL, hit.NAME)
)


class Ranking:
    """The cluster's best `depth` pages. They are known by their index in `rows`."""

    def __init__(self, answers: Sequence[Found], depth: int) -> None:
        rows: list[bytes] = []
        self.matches = 0
        for answer in answers:
            rows += answer.hits
            self.matches += answer.total
        rows.sort()
        # No bonus is below 0, so the window stays ahead of the rest.
        self.rows = sorted(rows[:WINDOW], key=_final_order) + rows[WINDOW:depth]
        self.complete = self.matches <= depth
        self.copies: dict[int, list[int]] = {}  # The pages folded under each that has any.
        self.leaders = self._fold()  # The pages that are shown, in order.

    def id(self, at: int) -> int:
        return int.from_bytes(self.rows[at][hit.ID])

    def add(self, page_id: int) -> int:
        """Give a row to a page that is shown though it was not ranked, and return its index."""
        self.rows.append(hit.unscored_hit(page_id))
        return len(self.rows) - 1

    def _fold(self) -> list[int]:
        rows = self.rows
        canonicals, names = list(map(_canonical, rows)), list(map(_name, rows))
        shares_canonical = len(set(canonicals)) < len(rows)
        if not shares_canonical and len(set(names)) == len(rows):
            return list(range(len(rows)))
        shown: list[int] = []
        leaders: dict[bytes, int] = {}  # By canonical id.
        namesakes: dict[bytes, list[int]] = {}  # Leaders, by name.
        # A page that others name as canonical stands for them, wherever in the window it is.
        window = enumerate(map(_id, rows[:WINDOW])) if shares_canonical else ()
        originals = {page: at for at, page in window if page == canonicals[at]}
        waiting: dict[bytes, list[int]] = {}
        for at, canonical in enumerate(canonicals):
            if canonical in originals and originals[canonical] > at:
                waiting.setdefault(canonical, []).append(at)
                continue
            leader, name = leaders.get(canonical, at), names[at]
            if leader == at and name in namesakes:
                leader = _first_alike(rows, at, namesakes[name][-MAX_NAMESAKES:])
            if leader == at:
                shown.append(at)
                namesakes.setdefault(name, []).append(at)
            else:
                self.copies.setdefault(leader, []).append(at)
            leaders[canonical] = leader
            if canonical in waiting:
                self.copies.setdefault(leader, []).extend(waiting.pop(canonical))
        return shown


def _first_alike(rows: list[bytes], at: int, others: list[int]) -> int:
    """Return the first of the other pages that has nearly a page's text, or else that page."""
    length, sketch = hit.text_facts(rows[at])
    for other in others:
        its_length, its_sketch = hit.text_facts(rows[other])
        if length >= NEAR_DUPLICATE * its_length and its_length >= NEAR_DUPLICATE * length:
            one, two = int.from_bytes(sketch), int.from_bytes(its_sketch)
            differing, used = _bins_set(one ^ two), _bins_set(one | two)
            if used > 0 and used - differing >= NEAR_DUPLICATE * used:
                return other
    return at


def _bins_set(sketch: int) -> int:
    sketch |= sketch >> 2
    return ((sketch | sketch >> 1) & _LOW_BITS).bit_count()
