"""The shards' hits as one list, with duplicates folded.

Each step looks only at the pages ranked before the one in hand, or at the window, which every
round fetches whole. So a deeper page of results continues the earlier ones exactly.
"""

from collections.abc import Sequence

import numpy as np

from common.messages.search import HIT, WINDOW, Found

NEAR_DUPLICATE = 0.88  # The share of two sketches' bins that must agree.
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
        groups: dict[int, list[int]] = {}
        leaders: dict[int, int] = {}  # By canonical id.
        namesakes: dict[int, list[int]] = {}
        # A page that others name as canonical stands for them, wherever in the window it is.
        originals = {
            page: at for at, page in enumerate(self.ids[:WINDOW]) if page == canonicals[at]
        }
        waiting: dict[int, list[int]] = {}
        for at, (canonical, name) in enumerate(zip(canonicals, names, strict=True)):
            if originals.get(canonical, at) > at:
                waiting.setdefault(canonical, []).append(at)
                continue
            leader = leaders.get(canonical)
            if leader is None and name in namesakes:
                leader = next((other for other in namesakes[name] if self._alike(at, other)), None)
            if leader is None:
                groups[leader := at] = []
                namesakes.setdefault(name, []).append(at)
            else:
                groups[leader].append(at)
            leaders[canonical] = leader
            if waiting:
                groups[leader] += waiting.pop(canonical, ())
        return groups

    def _alike(self, first: int, second: int) -> bool:
        one, other = self._sketch(first), self._sketch(second)
        used = _bins_set(one | other)
        return used > 0 and used - _bins_set(one ^ other) >= NEAR_DUPLICATE * used

    def _sketch(self, at: int) -> int:
        return int.from_bytes(self._all["sketch"][self._rows[at]].tobytes(), "little")

    def shares(self, at: int) -> tuple[int, int]:
        """Return what anchors and PageRank gave to a page's score."""
        hit = self._all[self._rows[at]]
        return int(hit["anchors"]), int(hit["pagerank"])

    def cards(self, pages: list[int]) -> dict[int, str]:
        """Return the cards of those of these pages that came with one, by id."""
        rows = self._rows[pages]
        starts, ends = self._all["card_start"][rows].tolist(), self._all["card_end"][rows].tolist()
        texts = [a.cards for a in self._answers for _ in range(len(a.hits) // HIT.itemsize)]
        return {
            self.ids[at]: texts[row][start:end].decode()
            for at, row, start, end in zip(pages, rows.tolist(), starts, ends, strict=True)
            if end > start
        }


def _bins_set(sketch: int) -> int:
    sketch |= sketch >> 2
    return ((sketch | sketch >> 1) & _LOW_BITS).bit_count()
