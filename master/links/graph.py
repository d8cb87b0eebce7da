"""PageRank and anchor text. The result depends on the pages alone, not on their order."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import count

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from common.overlay import Overlay, lines_of
from common.page import Links
from common.source import MAX_REDIRECTS

DAMPING = 0.85
_TOLERANCE = 1e-10
_MAX_TEXTS = 64  # For one page. The commonest are kept.
_MAX_SOURCES = 10

Ints = NDArray[np.int64]


class Graph:
    """Forward records, gathered compactly: 12 bytes a link, and each distinct text once."""

    def __init__(self) -> None:
        self._ids: list[int] = []
        self._degrees: list[int] = []
        self._targets = bytearray()
        self._text_numbers = bytearray()
        self._texts: defaultdict[str, int] = defaultdict(count().__next__)

    def add(self, page_id: int, links: Links) -> None:
        size = min(len(links.texts), len(links.targets) // 8)
        self._ids.append(page_id)
        self._degrees.append(size)
        self._targets += links.targets[: 8 * size]
        numbers = np.fromiter(map(self._texts.__getitem__, links.texts), np.int32, size)
        self._text_numbers += numbers.tobytes()

    def analyse(self, aliases: Mapping[int, int]) -> Overlay:
        """Follow redirects, drop links to pages that are not here, and sum up the rest."""
        if not self._ids:
            return Overlay()
        ids, places = np.unique(np.array(self._ids, np.int64), return_inverse=True)
        sources = np.repeat(places.astype(np.int32), self._degrees)
        targets = _resolve(np.frombuffer(self._targets, "<i8"), ids, aliases)
        kept = (targets >= 0) & (targets != sources)
        sources, targets = sources[kept], targets[kept]
        numbers = np.frombuffer(self._text_numbers, np.int32)[kept]
        # Row t lists the pages that link to t, in order and once each.
        incoming = csr_array((np.ones(len(sources), np.bool_), (targets, sources)), (len(ids),) * 2)
        incoming.sum_duplicates()
        anchored, counts, texts = self._anchors(sources, targets, numbers)
        rows = np.repeat(np.arange(len(ids), dtype=np.int32), np.diff(incoming.indptr))
        shown = _places_in_runs(rows) < _MAX_SOURCES
        return Overlay(
            ids=ids.tobytes(),
            ranks=(pagerank(incoming) * len(ids)).astype("<f4").tobytes(),
            anchor_ids=ids[anchored].tobytes(),
            anchor_counts=counts.astype("<i4").tobytes(),
            anchor_texts=lines_of(texts),
            link_targets=ids[rows[shown]].tobytes(),
            link_sources=ids[incoming.indices[shown]].tobytes(),
        )

    def _anchors(
        self, sources: NDArray[np.int32], targets: NDArray[np.int32], numbers: NDArray[np.int32]
    ) -> tuple[Ints, Ints, list[str]]:
        texts = sorted(self._texts)
        alphabetical = np.empty(len(texts), np.int64)
        alphabetical[[self._texts[text] for text in texts]] = np.arange(len(texts))
        pairs = targets.astype(np.int64) << 32 | alphabetical[numbers]
        # A page's links arrive together, so a stable sort puts its repeats side by side.
        # It has some when it links both to a redirect and to its target.
        order = np.argsort(pairs, kind="stable")
        pairs, sources = pairs[order], sources[order]
        distinct = (np.diff(pairs, prepend=-1) != 0) | (np.diff(sources, prepend=-1) != 0)
        if "" in self._texts:
            distinct &= pairs & 0xFFFFFFFF != 0
        pairs, counts = np.unique(pairs[distinct], return_counts=True)
        order = np.lexsort((-counts, pairs >> 32))
        order = order[_places_in_runs(pairs[order] >> 32) < _MAX_TEXTS]
        chosen = pairs[order]
        return chosen >> 32, counts[order], [texts[n] for n in (chosen & 0xFFFFFFFF).tolist()]


def pagerank(incoming: csr_array) -> NDArray[np.float64]:
    """Iterate to convergence. A page with no links shares its rank among all pages."""
    size = incoming.shape[0]
    degrees = np.bincount(incoming.indices, minlength=size)
    shares = csr_array(
        (1.0 / degrees[incoming.indices], incoming.indices, incoming.indptr), (size,) * 2
    )
    dangling = degrees == 0
    ranks: NDArray[np.float64] = np.full(size, 1.0 / size)
    while True:
        everywhere = (1 - DAMPING + DAMPING * ranks[dangling].sum()) / size
        ranks, before = DAMPING * (shares @ ranks) + everywhere, ranks
        if np.abs(ranks - before).sum() < _TOLERANCE:
            return ranks


def _resolve(targets: Ints, ids: Ints, aliases: Mapping[int, int]) -> NDArray[np.int32]:
    """Return each target's place among the pages, or -1."""
    places = _find(ids, targets)
    if aliases:
        names, leads_to = np.array(sorted(aliases.items()), np.int64).T
        rows = np.flatnonzero(places < 0)
        targets = targets[rows]
        for _ in range(MAX_REDIRECTS):
            alias = _find(names, targets)
            rows, targets = rows[alias >= 0], leads_to[alias[alias >= 0]]
            places[rows] = _find(ids, targets)
            rows, targets = rows[places[rows] < 0], targets[places[rows] < 0]
    return places


def _find(ordered: Ints, wanted: Ints) -> NDArray[np.int32]:
    places = np.searchsorted(ordered, wanted).clip(max=len(ordered) - 1).astype(np.int32)
    places[ordered[places] != wanted] = -1
    return places


def _places_in_runs(ordered: NDArray[np.int32] | Ints) -> Ints:
    """Number the members of each run of equal values from 0."""
    return np.arange(len(ordered)) - np.searchsorted(ordered, ordered)
