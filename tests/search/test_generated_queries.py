"""Queries over every operator, against brute force, on several layouts."""

import random
from collections import Counter

import msgspec
import numpy as np
import pytest

from common.messages.search import SHAPE, STEP, WINDOW
from common.urls import id_text, url_id
from tests.search import generated
from tests.search.local import LocalCluster, docs_of
from tests.search.oracle import PlainPage

PAGES = 400
CLOSE = 1e-3


@pytest.fixture(scope="module")
def world():
    pages, overlay, anchors = generated.site(1, PAGES)
    docs = docs_of(pages)
    shuffled = random.Random(2).sample(docs, len(docs))
    layouts = [
        LocalCluster.of(docs, overlay),
        LocalCluster.of(shuffled, overlay, shards=3, batch=17, merge=False),
        LocalCluster.of(shuffled[::-1], overlay, shards=3, batch=40),
    ]
    ids, ranks = np.frombuffer(overlay.ids, "<i8"), np.frombuffer(overlay.ranks, "<f4")
    rank_of = dict(zip(ids.tolist(), ranks.tolist(), strict=True))
    readings, plain = {}, {}
    for url, fields in pages:
        page_id = url_id(url)
        readings[id_text(page_id)] = generated.Reading(url, fields, anchors[page_id])
        plain[id_text(page_id)] = PlainPage(url, fields, anchors[page_id], rank_of.get(page_id, 1))
    return layouts, readings, plain


def queries(seed, count):
    chance = random.Random(seed)
    return [generated.query(chance) for _ in range(count)]


def every_hit(cluster, query, limit=100):
    hits = []
    while more := cluster.search(query, limit=limit, offset=len(hits), snippets=False).hits:
        hits += more
    return hits


def test_the_pages_that_match_and_their_counts_are_those_of_brute_force(world):
    layouts, readings, _ = world
    sizes = set()
    for number, (query, matches) in enumerate(queries(3, 400)):
        cluster = layouts[number % 3]
        expected = {page_id for page_id, reading in readings.items() if matches(reading)}
        found = cluster.search(query, facets=True, correct=False)
        assert (found.total, found.total_exact) == (len(expected), True), query
        assert found.facets["site"] == Counter(readings[page].host for page in expected), query
        assert found.facets["lang"] == Counter(readings[page].fields.lang for page in expected)
        if expected:
            assert sorted(hit.id for hit in every_hit(cluster, query)) == sorted(expected), query
        sizes.add(len(expected))
    assert len(sizes) > 100


def test_scores_and_the_best_pages_are_those_of_brute_force(world):
    layouts, readings, plain = world
    planner = layouts[0].searcher._planner()
    for number, (query, matches) in enumerate(queries(4, 200)):
        plan = planner.plan(query)
        steps = np.frombuffer(plan.steps, STEP).tolist()
        shape = dict(zip(SHAPE.names, np.frombuffer(plan.shape, SHAPE).item(), strict=True))
        shares = {p: plain[p].score(steps, shape) for p in readings if matches(readings[p])}
        first = sorted(shares, key=lambda page: (-sum(shares[page]), page))
        hits = layouts[number % 3].search(query, limit=WINDOW, explain=True, correct=False).hits
        assert len(hits) == min(WINDOW, len(first)), query
        for hit in hits:
            keywords, anchors, pagerank = shares[hit.id]
            assert keywords + anchors + pagerank > sum(shares[first[len(hits) - 1]]) - CLOSE, query
            expected = keywords + plain[hit.id].bonus(steps, shape), anchors, pagerank
            assert msgspec.structs.astuple(hit.explain) == pytest.approx(expected, abs=CLOSE), query
            assert sum(msgspec.structs.astuple(hit.explain)) == hit.score


def test_every_layout_gives_identical_results(world):
    for query, _ in queries(5, 300):
        results = [c.search(query, explain=True, facets=True, limit=30) for c in world[0]]
        for result in results:
            result.took_ms = 0
        assert results[0] == results[1] == results[2], query


def test_pages_of_any_size_continue_one_another_in_order_of_score_and_id(world):
    for query, _ in queries(6, 12):
        hits = every_hit(world[0][1], query, limit=7)
        assert hits == every_hit(world[0][0], query), query
        assert hits == sorted(hits, key=lambda hit: (-hit.score, hit.id)), query


def test_a_snippet_is_a_piece_of_the_page_and_marks_every_query_word_in_it(world):
    layouts, readings, _ = world
    chance = random.Random(7)
    for _ in range(100):
        query = " ".join(chance.sample([*generated.WORDS[8:], *generated.CHINESE], 2))
        for hit in layouts[2].search(query).hits:
            text = readings[hit.id].fields.text
            assert hit.snippet in text.replace("\n", " ")
            assert [hit.marks] == layouts[2].searcher.mark(query, [hit.snippet]), (query, hit)
            assert hit.marks or not set(query.split()) & set(readings[hit.id].text)
