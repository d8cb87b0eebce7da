"""Segments: adding, deleting, merging, storing and damaging them."""

import random
import struct
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from zstandard import ZstdError

from common.page import Fields, Section, pack_fields
from common.slots import SLOT_COUNT, slot_of
from common.urls import url_id
from slave.index import (
    Doc,
    LinkIndex,
    NewerFormatError,
    Segment,
    SegmentError,
    Snapshot,
    build_segment,
    merge_segments,
    plan_merge,
)
from slave.index import snapshot as snapshots
from slave.index.segment import MAX_SEGMENT_BYTES
from tests.search import generated
from tests.search.local import NO_RECORDS, LocalCluster, docs_of

PAGES, OVERLAY, _ = generated.site(1, 120)


def answers(cluster, queries):
    cluster.searcher.load_lexicon(cluster.lexicon())
    results = [cluster.search(query, explain=True, facets=True) for query in queries]
    return cluster.lexicon(), [(r.total, r.hits, r.facets, r.suggestion) for r in results]


def test_any_history_of_changes_answers_as_the_live_pages_indexed_afresh():
    chance = random.Random(2)
    links = LinkIndex(OVERLAY)
    live, dead, segments, snapshot, record = {}, set(), [], None, 0
    for _ in range(80):
        action = chance.choice(["add", "add", "remove", "merge", "restart"])
        if action == "add":
            batch = []
            for url, _ in chance.sample(PAGES, chance.randint(1, 15)):
                record += 1
                dead |= {live[url].record} if url in live else set()
                fields = pack_fields(generated.page(chance, record)[1])
                live[url] = Doc(record, url_id(url), url, fields)
                batch.append(live[url])
            segments.append(build_segment(batch))
        elif action == "remove":
            dead |= {live.pop(url).record for url in chance.sample(sorted(live), len(live) // 3)}
        elif action == "merge" and segments:
            chosen = chance.sample(segments, chance.randint(1, len(segments)))
            # Some deletions arrive while the merge runs.
            known = np.array(sorted(chance.sample(sorted(dead), len(dead) * 3 // 4)), np.int64)
            segments = [s for s in segments if s not in chosen] + [merge_segments(chosen, known)]
        else:
            segments = [Segment.unpack(segment.pack(), segment.texts) for segment in segments]
        snapshot = Snapshot(segments, np.array(sorted(dead), np.int64), links, snapshot)
        queries = [generated.query(chance)[0] for _ in range(6)]
        afresh = LocalCluster.of(list(live.values()), OVERLAY)
        assert answers(LocalCluster([snapshot]), queries) == answers(afresh, queries)


def test_a_shard_answers_only_for_the_slots_that_it_is_asked_about():
    docs = docs_of(PAGES)
    everything = Snapshot([build_segment(docs)], NO_RECORDS, LinkIndex(OVERLAY), None)
    queries = ["the index", "site:a.test", '"the index"', "数据"]
    moving = LocalCluster([everything] * 7)
    assert answers(moving, queries) == answers(LocalCluster([everything]), queries)
    del moving.shards["0"]
    kept = [doc for doc in docs if slot_of(doc.id) % SLOT_COUNT % 7]
    assert moving.search("site:test").total == len(kept) < len(docs)


def test_answers_are_the_same_on_the_hub_and_in_a_thread(monkeypatch):
    chance, cluster = random.Random(6), LocalCluster.of(docs_of(PAGES), OVERLAY)
    queries, hops = [generated.query(chance)[0] for _ in range(60)], []
    expected = [cluster.search(query).hits for query in queries]
    offload = snapshots.offload
    monkeypatch.setattr(snapshots, "offload", lambda *call: hops.append(1) or offload(*call))
    monkeypatch.setattr(snapshots, "INLINE_PAGE_STEPS", 5 * len(PAGES))
    monkeypatch.setattr(snapshots, "INLINE_POSTINGS", len(PAGES))
    assert [cluster.search(query).hits for query in queries] == expected
    assert 5 < len(hops) < len(queries) - 5


def test_a_page_with_a_word_many_thousand_times_and_odd_sections_is_searched(index):
    text = "lorem ipsum " * 40_000 + "needle haystack\0 end"
    sections = [Section(9, 3, 1, "a"), Section(0, 10**9, 1, "b"), Section(6, 6, 1, "p2", "Page 2")]
    cluster = index(long=Fields("", text, sections), empty=Fields("Only a title", ""))
    (hit,) = cluster.search('"ipsum needle haystack"').hits
    assert hit.section.title == "Page 2"
    (hit,) = cluster.search("needle").hits
    assert [hit.snippet[a:b] for a, b in hit.marks] == ["needle"]
    assert [(hit.title, hit.snippet) for hit in cluster.search("title").hits] == [
        ("Only a title", "")
    ]


def test_damage_to_any_stored_byte_is_noticed():
    segment = build_segment(docs_of(PAGES[:3]))
    data = segment.pack()
    chance = random.Random(3)
    for at in [*range(8), *range(12, 40), *chance.sample(range(40, len(data)), 100)]:
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]):
            with pytest.raises(SegmentError, match="damaged"):
                Segment.unpack(damaged, segment.texts)


@pytest.mark.parametrize("offset", [8, 10])
def test_an_older_segment_is_to_be_rebuilt_and_a_newer_one_is_left_alone(offset):
    segment = build_segment(docs_of(PAGES[:1]))
    data = bytearray(segment.pack())
    struct.pack_into("<H", data, offset, 0)
    with pytest.raises(SegmentError):
        Segment.unpack(bytes(data), segment.texts)
    struct.pack_into("<H", data, offset, 999)
    with pytest.raises(NewerFormatError, match="Upgrade") as raised:
        Segment.unpack(bytes(data), segment.texts)
    assert not isinstance(raised.value, SegmentError)


def test_wrong_arrays_under_a_right_checksum_never_crash_the_process():
    chance = random.Random(4)
    sound, links = build_segment(docs_of(PAGES[:40])), LinkIndex(OVERLAY)
    data, texts = sound.pack(), sound.texts
    refused = 0
    for _ in range(400):
        segment = Segment.unpack(data, texts)
        raw = chance.choice(segment._arrays()).view(np.uint8)
        for _ in range(chance.choice([1, 30])):
            raw[chance.randrange(len(raw))] = chance.choice([0, 1, 127, 128, 255])
        try:
            snapshot = Snapshot([Segment.unpack(segment.pack(), texts)], NO_RECORDS, links, None)
        except SegmentError:
            refused += 1
            continue
        # Text is opened in Python and only when it is shown, so it may fail as late as this.
        with suppress(ZstdError, ValueError, IndexError, struct.error):
            LocalCluster([snapshot]).search('the "index shard" OR 数据', limit=40)
    assert 100 < refused < 400


def test_warming_up_leaves_no_kernel_to_compile_during_a_query():
    script = """
import gc, numba
from slave.index import *
from tests.search import generated
from tests.search.local import *

def compiled():
    kernels = [o for o in gc.get_objects() if isinstance(o, numba.core.dispatcher.Dispatcher)]
    return sum(len(kernel.signatures) for kernel in kernels)

warm_up()
before = compiled()
pages, overlay, _ = generated.site(1, 50)
built = [build_segment(docs) for docs in ([], docs_of(pages[:1]), docs_of(pages)[1:])]
merged = merge_segments(built, np.arange(3))
segments = [Segment.unpack(merged.pack(), merged.texts)]
cluster = LocalCluster([Snapshot(segments, np.arange(9), LinkIndex(overlay), None)])
cluster.searcher.load_lexicon(cluster.lexicon())
assert cluster.search('"the index" sh*', facets=True, explain=True).hits
assert cluster.search("the", snippets=False).hits
assert compiled() == before > 0
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(__file__).parents[2])


def run_policy(sizes, settle):
    """Merge until the policy is content, and return how many bytes that wrote."""
    written = 0
    while plan := plan_merge(sizes, [0] * len(sizes), settle):
        merged = sum(sizes[index] for index in plan)
        assert len(plan) > 1 and merged <= MAX_SEGMENT_BYTES
        sizes[:] = [size for index, size in enumerate(sizes) if index not in plan] + [merged]
        written += merged
    return written


@pytest.mark.parametrize("batch", [5_000, 300_000, 4_000_000])
def test_a_long_crawl_keeps_few_segments_and_rewrites_each_byte_a_few_times(batch):
    chance = random.Random(5)
    sizes, written = [], 0
    for _ in range(1500):
        sizes.append(chance.randint(batch // 2, 2 * batch))
        written += run_policy(sizes, False)
        assert len(sizes) <= 35 + 2 * sum(sizes) // MAX_SEGMENT_BYTES
    assert written <= 6 * sum(sizes) or batch < 10_000
    run_policy(sizes, True)
    assert len(sizes) <= 3 + 2 * sum(sizes) // MAX_SEGMENT_BYTES


def test_a_large_segment_is_rewritten_for_many_dead_pages_but_not_for_a_few_new_ones():
    assert plan_merge([100 << 20, 5000, 5000], [0.1, 0, 0], True) == [1, 2]
    assert plan_merge([100 << 20, 5000], [0.1, 0], True) == []
    assert plan_merge([100 << 20, 5000], [0.5, 0], False) == [0]
