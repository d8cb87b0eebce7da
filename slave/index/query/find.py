"""Round one of a query, in one call."""

import numpy as np

from common.messages.search import HAS, NEAR, STACK_DEPTH, WINDOW
from slave.index import segment
from slave.index.jit import Array, Row, i64, inner, kernel, u8, u32
from slave.index.query import bonus, rank
from slave.index.query.lists import LINK_INDEX, LIST, TEXT_INDEX, lowest_bit
from slave.index.query.match import match
from slave.index.query.rank import PAGE_ID, PLACE, PLACE_SHIFT, SCORE

SCORED_AT_ONCE = 512
PAGE_MASK = (1 << PLACE_SHIFT) - 1


@kernel
def find(
    parts: Array,
    lookups: Array,
    steps: Array,
    shapes: Array,
    hits: Array,
    cards: bool,
    explain: bool,
    facet_counts: Array,
) -> tuple[int, int, Array]:
    """Fill `hits`, best first. Return the numbers of matches and of hits, and the cards."""
    shape = shapes[0]
    most = 0
    for part in parts:
        most = max(most, part.count)
    lists = np.empty(len(steps) + 1, LIST)
    stack = np.empty((STACK_DEPTH, (most + 63) >> 6), np.int64)
    sums, running = np.empty(most, np.int32), np.empty(most + 1, np.uint16)
    heap, trial = np.empty((len(hits), 3), np.int64), np.empty((len(hits), 3), np.int64)
    for row in range(len(heap)):
        heap[row, SCORE] = heap[row, PAGE_ID] = -1
    scratch = running, sums, trial, np.empty(SCORED_AT_ONCE, np.float32)
    weight = rank.rank_weight(steps)

    total = 0
    for index in range(len(parts)):
        part = parts[index]
        matches = match(part, lookups[index], steps, lists, stack)
        if not matches:
            continue
        if not total:
            for page in range(most):
                sums[page] = 0
        total += matches
        wanted = stack[0][: (part.count + 63) >> 6]
        if len(facet_counts):
            _count_facets(part, wanted, facet_counts[index])
        scoring = lists[: rank.open_scoring(lookups[index], steps, lists)]
        # Every page gets the least PageRank, so only what some get beyond it is in doubt.
        least = rank.rank_score(part, part.lowest, weight)
        bounds = heap[0, SCORE] - least, rank.rank_score(part, part.highest, weight) - least
        count = rank.score_matches(part, scoring, shape, (wanted, matches), bounds, scratch)
        rank.collect(part, index, weight, running[:count], sums, heap)

    hits = hits[: min(total, len(hits))]
    places = np.empty(len(hits), np.int64)
    _drain(heap, parts, hits, places)
    positions = np.empty((2, bonus.MAX_POSITIONS), np.int64)
    tallies = np.zeros((2, bonus.TALLY_SLOTS if total else 0), bonus.TALLY)
    for index in range(len(parts)):
        part, lookup = parts[index], lookups[index, TEXT_INDEX]
        count = signs = -1
        for row in range(min(len(hits), WINDOW)):
            if places[row] >> PLACE_SHIFT == index:
                if count < 0:
                    count = bonus.open_bonuses(lookup, steps, NEAR, lists)
                    signs = bonus.open_bonuses(lookup, steps, HAS, lists[count:])
                page = places[row] & PAGE_MASK
                hits[row].bonus = bonus.bonus(
                    part,
                    lookup,
                    shape,
                    page,
                    (lists[:count], lists[count : count + signs]),
                    (positions, tallies, row + 1),
                )
        if explain:
            scoring = lists[: rank.open_scoring(lookups[index], steps, lists)]
            for row in range(len(hits)):
                if places[row] >> PLACE_SHIFT == index:
                    running[0] = page = places[row] & PAGE_MASK
                    for postings in scoring:
                        if postings.index == LINK_INDEX:
                            rank.add_list(part, postings, shape, running[:1], sums)
                    hits[row].anchors, sums[page] = sums[page], 0
                    hits[row].pagerank = rank.rank_score(part, page, weight)

    text = np.empty(_place_cards(parts, hits, places, cards), np.uint8)
    _copy_cards(parts, hits, places, text)
    return total, len(hits), text


@inner
def _count_facets(part: Row, matches: Array, counts: Array) -> None:
    for word in range(len(matches)):
        bits = matches[word]
        while bits:
            counts[u32(part.facets)[word << 6 | lowest_bit(bits)]] += 1
            bits &= bits - 1


@inner
def _drain(heap: Array, parts: Array, hits: Array, places: Array) -> None:
    for row in range(len(heap) - 1, -1, -1):
        if row < len(hits):
            hit = hits[row]
            hit.score, hit.id, places[row] = heap[0, SCORE], heap[0, PAGE_ID], heap[0, PLACE]
            hit.bonus = hit.anchors = hit.pagerank = 0
            start = 8 * (places[row] & PAGE_MASK) * segment.PAGE_COLUMNS
            facts = i64(parts[places[row] >> PLACE_SHIFT].pages + start)
            hit.canonical, hit.name = facts[segment.CANONICAL], facts[segment.NAME]
            hit.length = facts[segment.LENGTH]
            for word in range(segment.PAGE_COLUMNS - segment.SKETCH):
                hit.sketch[word] = facts[segment.SKETCH + word]
        rank.offer(heap[: max(row, 1)], heap[row, SCORE], heap[row, PAGE_ID], heap[row, PLACE])


@inner
def _place_cards(parts: Array, hits: Array, places: Array, wanted: bool) -> int:
    size = 0
    for row in range(len(hits)):
        hits[row].card_start = size
        if wanted:
            offsets = i64(parts[places[row] >> PLACE_SHIFT].card_offsets)
            size += offsets[(places[row] & PAGE_MASK) + 1] - offsets[places[row] & PAGE_MASK]
        hits[row].card_end = size
    return size


@inner
def _copy_cards(parts: Array, hits: Array, places: Array, text: Array) -> None:
    for row in range(len(hits)):
        target = text[hits[row].card_start : hits[row].card_end]
        if len(target):
            part = parts[places[row] >> PLACE_SHIFT]
            card = u8(part.cards + i64(part.card_offsets)[places[row] & PAGE_MASK])
            for at in range(len(target)):
                target[at] = card[at]
