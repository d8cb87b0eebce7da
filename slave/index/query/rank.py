"""A segment's best matches, scored one list at a time, the weightiest first.

No list gives a page more than its weight. So once the lists still to come weigh less than the
score that a page needs, no new page can make it, and only those in the running are looked up
in the rest (MaxScore). The result is exactly that of scoring every match.
"""

from typing import Any

import numpy as np

from common.messages.search import MAX_WEIGHT, SCORE_LINKS, SCORE_RANK, SCORE_TEXT
from slave.index.columns import postings as layout
from slave.index.jit import Array, Row, f32, i64, inlined, inner, prefetch, u16
from slave.index.query.lists import LINK_INDEX, TEXT_INDEX, locate, lowest_bit, open_list
from slave.index.segment import ID, PAGE_COLUMNS

LOOKUP_COST = 3  # Looking one page up takes as long as reading this many postings.
HALVINGS = 12
# Columns of a heap. Its root is the worst entry, and unused rows are worse than any page.
SCORE, PAGE_ID, PLACE = range(3)
# The pages in the running, every page's sum, and room for those sums side by side, and for scores.
Scratch = tuple[Array, Array, Array, Array]
PLACE_SHIFT = 16  # A place is a segment's index and a page's number.


@inner
def offer(heap: Array, score: int, page_id: int, place: int) -> None:
    """Put an entry in place of the root, and sink it."""
    at = 0
    while True:
        child = 2 * at + 1
        if child >= len(heap):
            break
        if child + 1 < len(heap):
            child += _worse(heap, child + 1, heap[child, SCORE], heap[child, PAGE_ID])
        if not _worse(heap, child, score, page_id):
            break
        for column in range(3):
            heap[at, column] = heap[child, column]
        at = child
    heap[at, SCORE], heap[at, PAGE_ID], heap[at, PLACE] = score, page_id, place


@inlined
def _worse(heap: Array, row: int, score: int, page_id: int) -> bool:
    own = heap[row, SCORE]
    return (own < score) | ((own == score) & (heap[row, PAGE_ID] > page_id))  # type: ignore[no-any-return]


@inner
def add_list(part: Row, postings: Row, shape: Row, pages: Array, sums: Array) -> None:
    """Look the given pages up in a list, and add its scores to their sums."""
    constants = _constants(postings, shape)
    frequencies, lengths = u16(postings.frequencies), f32(part.lengths)
    for page in pages:
        place = locate(postings, np.int64(page))  # type: ignore[arg-type]
        if place >= 0:
            sums[page] += _score(frequencies[place], lengths[page], constants)


@inner
def _scan_list(
    part: Row, postings: Row, shape: Row, wanted: Array, scratch: Scratch, count: int, least: int
) -> int:
    """Add a list's scores for the wanted pages. A new one joins the running if it gets `least`."""
    running, sums, _, scores = scratch
    constants, lengths = _constants(postings, shape), f32(part.lengths)
    for start in range(0, postings.count, len(scores)):
        pages, frequencies = u16(postings.pages + 2 * start), u16(postings.frequencies + 2 * start)
        size = min(len(scores), postings.count - start)
        # Three loops, so that the arithmetic has no lookups in it and uses vector instructions.
        for place in range(size):
            scores[place] = lengths[pages[place]]
        for place in range(size):
            scores[place] = _score(frequencies[place], scores[place], constants)
        for place in range(size):
            page = pages[place]
            before, score = sums[page], np.int32(scores[place])
            counts = wanted[page >> 6] >> (page & 63) & ((before > 0) | (score >= least))
            sums[page] = max(before, counts) + counts * score
            running[np.uint64(count)] = page
            count += counts & (before == 0)
    return count


@inlined
def _constants(postings: Row, shape: Row) -> tuple[Any, ...]:
    weight, one, zero = np.float32(postings.weight), np.float32(1), np.float32(0)
    if postings.index == LINK_INDEX:
        return weight, one, zero, shape.link_k, zero, zero, zero
    slope = shape.b / shape.mean_length
    return weight, one - shape.b, slope, shape.k1, shape.title, shape.heading, shape.term


@inlined
def _score(frequency: int, length: float, constants: tuple[Any, ...]) -> Any:
    """BM25F, where only the body's count depends on the page's length."""
    weight, flat, slope, k, title, heading, term = constants
    norm = flat + slope * length
    fields = (
        title * _count(frequency, layout.TITLE_SHIFT, layout.TITLE_MASK)
        + heading * _count(frequency, layout.HEADING_SHIFT, layout.HEADING_MASK)
        + term * _count(frequency, layout.TERM_SHIFT, layout.TERM_MASK)
    )
    count = fields * norm + _count(frequency, 0, layout.BODY_MASK)
    return np.int32(weight * (count / (count + k * norm)))


@inlined
def _count(frequency: int, shift: int, mask: int) -> Any:
    return np.float32(np.int32(frequency >> shift & mask))


@inner
def open_scoring(lookups: Array, steps: Array, lists: Array) -> int:
    """Open the lists that score, the weightiest first, and return how many there are."""
    count, room = 0, MAX_WEIGHT
    for step in steps:
        if (step.op == SCORE_TEXT or step.op == SCORE_LINKS) and 0 <= step.weight <= room:
            room -= step.weight
            index = LINK_INDEX if step.op == SCORE_LINKS else TEXT_INDEX
            if open_list(lookups[index], step.key, lists[count]):
                lists[count].weight, lists[count].index = step.weight, index
                at = count
                while at and lists[at - 1].weight < step.weight:
                    at -= 1
                spare = len(lists) - 1
                lists[spare] = lists[count]
                for row in range(count, at, -1):
                    lists[row] = lists[row - 1]
                lists[at] = lists[spare]
                count += 1
    return count


@inner
def rank_weight(steps: Array) -> int:
    weight = 0
    for step in steps:
        weight += step.weight if step.op == SCORE_RANK else 0
    return min(max(weight, 0), MAX_WEIGHT // 2)  # So that a whole score has 31 bits.


@inlined
def rank_score(part: Row, page: int, weight: int) -> int:
    return np.int64(np.float32(weight) * f32(part.boosts)[page])  # type: ignore[return-value]


@inner
def score_matches(
    part: Row,
    lists: Array,
    shape: Row,
    matches: tuple[Array, int],
    bounds: tuple[int, int, int],
    scratch: Scratch,
) -> int:
    """Sum the lists for each match that may reach the floor, and return how many those are.

    They are left in `running`. A sum is 1 too high, so that 0 can mean "not in the running".
    A page that was turned away may get in later with too low a sum, but it is below the floor.
    """
    wanted, total = matches
    depth, floor, to_come = bounds
    running, sums, gathered, _ = scratch
    for postings in lists:
        to_come += _most(postings)
    count = given = 0
    closed = False
    for postings in lists:
        if postings.count > count >= (2 if closed else 1) * depth and given > to_come:
            for at in range(count):
                gathered[at] = sums[running[at]]
            floor = max(floor, _least_of_best(gathered[:count], depth) - 1)
        if to_come < floor and (not closed or postings.count > count):
            count = _keep(running[:count], sums, floor - to_come, wanted)
            closed = True
        elif not closed and total * LOOKUP_COST < postings.count:
            count = _enter_all(wanted, running, sums, count)
            closed = True
        to_come -= _most(postings)
        if closed and count * LOOKUP_COST < postings.count:
            add_list(part, postings, shape, running[:count], sums)
        else:
            count = _scan_list(part, postings, shape, wanted, scratch, count, floor - to_come)
        given += postings.weight
    if not closed and to_come >= floor and count < total:
        count = _enter_all(wanted, running, sums, count)
    return count


@inner
def _most(postings: Row) -> int:
    """A weight, allowing for its rounding to 24 bits."""
    return postings.weight + (postings.weight >> 22) + 1  # type: ignore[no-any-return]


@inner
def _least_of_best(scores: Array, depth: int) -> int:
    """Return a score that `depth` of these reach, and not many more; or 0.

    Halving a range by counting is several times quicker than a heap, as it runs on vectors.
    """
    low = high = 0
    for at in range(len(scores)):
        high = max(high, scores[np.uint64(at)])
    for _ in range(HALVINGS if len(scores) > depth else 0):
        middle, count = np.int32((low + high + 1) >> 1), np.int32(0)
        for at in range(len(scores)):
            count = np.int32(count + (scores[np.uint64(at)] >= middle))
        low, high = (middle, high) if count >= depth else (low, middle - 1)  # type: ignore[assignment]
        if depth <= count <= depth + depth // 8:
            break
    return low


@inner
def _keep(running: Array, sums: Array, least: int, wanted: Array) -> int:
    for word in range(len(wanted)):
        wanted[word] = 0
    count = 0
    for page in running:
        stays = sums[page] > least
        sums[page] *= stays
        running[np.uint64(count)] = page
        count += stays
    for page in running[:count]:
        wanted[page >> 6] |= 1 << (page & 63)
    return count


@inner
def _enter_all(wanted: Array, running: Array, sums: Array, count: int) -> int:
    for word in range(len(wanted)):
        bits = wanted[word]
        while bits:
            page = word << 6 | lowest_bit(bits)
            bits &= bits - 1
            if not sums[page]:
                sums[page] = 1
                running[count] = page
                count += 1
    return count


@inner
def collect(part: Row, index: int, weight: int, count: int, scratch: Scratch, heap: Array) -> None:
    """Add PageRank, offer the best pages in the running to the heap, and clear their sums."""
    running, sums, scores, _ = scratch
    for at in range(count):
        page = running[at]
        scores[at] = sums[page] - 1 + rank_score(part, page, weight)
        sums[page] = 0
    # A full heap turns nearly all away by itself.
    least = heap[0, SCORE] if heap[0, SCORE] >= 0 else _least_of_best(scores[:count], len(heap))
    kept = 0
    for at in range(count):
        running[np.uint64(kept)], scores[np.uint64(kept)] = running[at], scores[at]
        kept += scores[at] >= least
    for page in running[:kept]:
        prefetch(part.pages + 8 * PAGE_COLUMNS * page)
    for at in range(kept):
        page_id = i64(part.pages)[running[at] * PAGE_COLUMNS + ID]
        if _worse(heap, 0, scores[at], page_id):
            offer(heap, scores[at], page_id, index << PLACE_SHIFT | running[at])
