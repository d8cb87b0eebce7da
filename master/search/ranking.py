"""The shards' hits as one list, with duplicates folded.

Each step looks only at the pages ranked before the one in hand, or at the window, which every
round fetches whole. So a deeper page of results continues the earlier ones exactly.
"""

from collections.abc import Sequence

import numpy as np

from common.messages.search import HIT, SKETCH_BYTES, WINDOW, Description, Found

NEAR_DUPLICATE = 0.88  # The share of two sketches' bins, and of two lengths, that must agree.
MAX_NAMESAKES = 24  # How many earlier hits of the same name a page is compared with.
_LOW_BITS = int("1" * 64, 16)  # One in each bin.


class Ranking:
    """The cluster's best `depth` pages. They are known by their index in its lists."""

    def __init__(self, answers: Sequence[Found], depth: int) -> None:
        self._answers = answers
        self._all = hits = np.frombuffer(b"".join([answer.hits for answer in answers]), HIT)
        ids, scores = hits["id"], hits["score"]
        rows = np.lexsort((ids, -scores))[:depth]
        scores = scores[rows]
        scores[:WINDOW] += hits["bonus"][rows[:WINDOW]]
        order = np.lexsort((ids[rows], -scores))
        self._rows = rows = rows[order]
        self.ids: list[int] = ids[rows].tolist()
        self.scores: list[int] = scores[order].tolist()
        self.matches = sum([answer.total for answer in answers])
        self.complete = self.matches <= depth
        # The pages that are shown, in order, each with those folded under it.
        self.groups = self._fold(hits["canonical"][rows].tolist(), hits["name"][rows].tolist())

    def _fold(self, canonicals: list[int], names: list[int]) -> dict[int, list[int]]:
        if len(set(canonicals)) == len(set(names)) == len(names):
            return {at: [] for at in range(len(names))}
        groups: dict[int, list[int]] = {}
        leaders: dict[int, int] = {}  # By canonical id.
        namesakes: dict[int, list[tuple[int, int]]] = {}  # Leaders and their sketches, by name.
        # A page that others name as canonical stands for them, wherever in the window it is.
        window = enumerate(self.ids[:WINDOW])
        originals = {page: at for at, page in window if page == canonicals[at]}
        waiting: dict[int, list[int]] = {}
        sketches = self._all["sketch"][self._rows].tobytes()
        lengths = self._all["length"][self._rows].tolist()
        for at, (canonical, name) in enumerate(zip(canonicals, names, strict=True)):
            if originals.get(canonical, at) > at:
                waiting.setdefault(canonical, []).append(at)
                continue
            sketch = int.from_bytes(sketches[at * SKETCH_BYTES : (at + 1) * SKETCH_BYTES])
            leader = leaders.get(canonical)
            if leader is None and name in namesakes:
                for other, its in namesakes[name][-MAX_NAMESAKES:]:
                    if _alike(sketch, its, lengths[at], lengths[other]):
                        leader = other
                        break
            if leader is None:
                groups[leader := at] = []
                namesakes.setdefault(name, []).append((at, sketch))
            else:
                groups[leader].append(at)
            leaders[canonical] = leader
            if waiting:
                groups[leader] += waiting.pop(canonical, ())
        return groups

    def shares(self, at: int) -> tuple[int, int]:
        """Return what anchors and PageRank gave to a page's score."""
        hit = self._all[self._rows[at]]
        return int(hit["anchors"]), int(hit["pagerank"])

    def cards(self, pages: list[int]) -> dict[int, Description]:
        """Return the cards of those of these pages that came with one, by id."""
        rows = self._rows.tolist()
        starts, ends = self._all["card_start"].tolist(), self._all["card_end"].tolist()
        texts: list[bytes] = []
        for answer in self._answers:
            texts += [answer.cards] * (len(answer.hits) // HIT.itemsize)
        found = {}
        for at in pages:
            row, page_id = rows[at], self.ids[at]
            if card := texts[row][starts[row] : ends[row]]:
                found[page_id] = Description(page_id, card.decode())
        return found


def _alike(one: int, other: int, length: int, other_length: int) -> bool:
    if min(length, other_length) < NEAR_DUPLICATE * max(length, other_length):
        return False
    differing, used = _bins_set(one ^ other), _bins_set(one | other)
    return used > 0 and used - differing >= NEAR_DUPLICATE * used


def _bins_set(sketch: int) -> int:
    sketch |= sketch >> 2
    return ((sketch | sketch >> 1) & _LOW_BITS).bit_count()
