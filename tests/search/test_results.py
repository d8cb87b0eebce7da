"""The order of hits, their snippets and sections, and the folding of duplicates."""

import math
import random

import numpy as np
import pytest

from common.errors import InvalidError
from common.overlay import Overlay
from common.page import Fields, Section
from common.urls import url_id
from master.search.weights import SIGNALS, Weights
from tests.search.local import LocalCluster, docs_of


def prose(seed, count):
    chance = random.Random(seed)
    return " ".join(f"w{chance.randrange(5000)}" for _ in range(count))


def sectioned(title, **sections):
    text, found = "", []
    for heading, body in sections.items():
        found.append(Section(len(text), len(text) + len(heading), 2, heading.lower()))
        text += f"{heading}\n{body}\n"
    return Fields(title, text, found)


def test_a_plain_score_is_bm25_plus_pagerank(index):
    cluster = index(a="otter otter pond reed", b="pond", c="reed")
    (hit,) = cluster.search("otter", explain=True, without=["bonuses"]).hits
    w = Weights()
    rarity = math.log(1 + (3 - 1 + 0.5) / (1 + 0.5))
    count = 2 / (1 - w.b + w.b * 4 / 2)
    assert hit.explain.keywords == pytest.approx(rarity * count / (count + w.k1), abs=1e-4)
    assert hit.explain.pagerank == pytest.approx(rarity * w.pagerank / 2, abs=1e-4)


@pytest.mark.parametrize(
    ("query", "better", "worse"),
    [
        ("otter", Fields("Otters", "a river animal"), Fields("Rivers", "one otter here")),
        ("otter pond", "otter in reeds by a pond", "otter otter otter in the reeds"),
        ("otter pond", "an otter pond and tall reeds", "an otter and tall reeds pond"),
        ("running", "he is running", "he often runs"),
        ("NULL", "it is NULL", "it is null"),
        ("retry", "a retry here", "a max_retry here"),
        ("std::deque", "a std::deque here", "a std deque here"),
        ("--force", "run --force now", "run force now"),
        ("trim", "strings\ntrim (text) cuts", "strings\nuse trim text"),
        ("otter", Fields("", "otter pond"), Fields("", "otter reed", linked_chars=10)),
        ("who is on call", Fields("On-call handbook", "rota"), "who is it for"),
        ("数据备份", "如何数据备份呢", "如何备份数据呢"),
    ],
)
def test_the_better_page_leads_whichever_id_it_has(index, query, better, worse):
    assert index(a=better, b=worse, c="x").found(query) == ["a", "b"]
    assert index(b=better, a=worse, c="x").found(query) == ["b", "a"]


def test_pagerank_orders_equals_but_lifts_no_page_over_the_answer():
    pages = {"home": Fields("Home", "see otter"), "x": Fields("Misc", "see otter")}
    pages |= {"y": Fields("More", "see otter"), "answer": Fields("Otter", "the otter")}
    docs = docs_of((f"http://site.test/{name}", fields) for name, fields in pages.items())
    ids = np.array([doc.id for doc in docs])
    overlay = Overlay(ids.tobytes(), np.array([1000, 1, 2, 0.15], "<f4").tobytes())
    assert LocalCluster.of(docs, overlay).found("otter") == ["answer", "home", "y", "x"]


def test_the_snippet_is_the_passage_with_the_most_query_words_and_links_to_its_section(index):
    page = sectioned(
        "Manual",
        Install=f"The backup tool. {prose(1, 700)}",
        Restore=f"{prose(2, 600)}. To restore a backup, stop the server first. {prose(3, 300)}",
        Upgrade=f"Stop it. {prose(4, 50)}",
    )
    (hit,) = index(manual=page).search("stop backups").hits
    assert hit.snippet.startswith("To restore a backup, stop the server first.")
    assert [hit.snippet[a:b] for a, b in hit.marks] == ["backup", "stop"]
    assert (hit.section.title, hit.section.url) == ("Restore", "http://site.test/manual#restore")
    assert len(hit.snippet) < 300


def test_a_hit_links_to_the_section_that_the_query_names_and_not_to_the_top(index):
    page = sectioned("Deploying", Deploying="Ship it.", Rollback="Go back one release.")
    assert index(page=page).search("rollback deploy").hits[0].section.title == "Rollback"


def test_every_word_of_a_long_page_gets_its_own_snippet_and_section(index):
    parts = {f"H{n}": " ".join(f"😀w{n}x{at}" for at in range(n * 7)) for n in range(1, 25)}
    cluster = index(page=sectioned("Long", **parts))
    for heading, body in parts.items():
        for word in body.replace("😀", "").split():
            (hit,) = cluster.search(word).hits
            assert [hit.snippet[a:b] for a, b in hit.marks] == [word]
            assert hit.section.title == heading


@pytest.mark.parametrize("letters", ["abcdefgh", "абвгдежз", "कखगघचछजझ", "𐐨𐐩𐐪𐐫𐐬𐐭"])
def test_snippets_are_cut_at_the_right_bytes_in_any_script(index, letters):
    chance = random.Random(7)
    words = list(dict.fromkeys("".join(chance.choices(letters, k=6)) + "7" for _ in range(3000)))
    cluster = index(page=Fields("Title", " ".join(words)))
    for word in chance.sample(words[:-40], 100):
        (hit,) = cluster.search(word).hits
        assert [hit.snippet[start:end] for start, end in hit.marks] == [word]
        assert f" {hit.snippet} " in f" {' '.join(words)} "
        assert 198 < sum(1 + (ord(char) >= 0x1100) for char in hit.snippet) < 220


def test_a_snippet_is_found_beside_megabytes_that_hold_no_word(index):
    (hit,) = (
        index(page=Fields("Title", "lead " + "=" * 5_000_000 + " needle")).search("needle").hits
    )
    assert [hit.snippet[start:end] for start, end in hit.marks] == ["needle"]


def test_near_duplicates_fold_but_pages_that_share_a_template_do_not(index):
    text, template = f"otter {prose(1, 400)}", f"heron {prose(2, 400)}"
    pages = {f"v{n}": Fields(f"Guide 3.{n}", f"{text} built {n}") for n in range(4)}
    pages |= {f"item{n}": Fields(f"Item {n}", f"{template} sku{n}") for n in range(3)}
    pages |= {f"post{n}": Fields("Blog", f"{template} {prose(10 + n, 120)}") for n in range(3)}
    cluster = index(pages)
    result = cluster.search("otter")
    assert (result.total, [len(hit.duplicates) for hit in result.hits]) == (1, [3])
    assert len(cluster.found("heron")) == 6


def test_a_canonical_page_stands_for_those_that_name_it(index):
    original = url_id("http://site.test/original")
    copy = Fields("Otter, for print", "otter otter", canonical=original)
    cluster = index(copy=copy, original="one otter among reeds", other="otter pond")
    hits = {
        hit.url[17:]: [d.url[17:] for d in hit.duplicates] for hit in cluster.search("otter").hits
    }
    assert hits == {"original": ["copy"], "other": []}
    assert cluster.found("print") == ["copy"]


def test_paging_through_many_duplicates_repeats_and_skips_nothing(index):
    texts = [Fields(f"Page {n}", f"{'otter ' * (n % 5 + 1)}{prose(n, 30)}") for n in range(60)]
    cluster = index(
        {f"{copy}/{n}": text for n, text in enumerate(texts) for copy in range(1 + n % 9)}
    )
    paged = [path for at in range(0, 70, 4) for path in cluster.found("otter", limit=4, offset=at)]
    assert paged == cluster.found("otter", limit=100)
    assert sorted(int(path.split("/")[1]) for path in paged) == list(range(60))
    last = cluster.search("otter", offset=55)
    assert (last.total, last.total_exact) == (60, True)
    assert not cluster.search("otter").total_exact


def test_a_shallow_page_without_snippets_takes_one_round(index):
    cluster = index({f"p{n}": Fields(f"Page {n}", "otter " * n) for n in range(1, 50)})
    assert len(cluster.found("otter", snippets=False)) == 10
    assert cluster.rounds == 1


def test_each_signal_can_be_turned_off_and_an_unknown_one_is_refused(index):
    cluster = index(a="otter")
    assert all(cluster.found("otter", without=[signal]) == ["a"] for signal in SIGNALS)
    with pytest.raises(InvalidError, match="Choose from anchors"):
        cluster.search("otter", without=["luck"])


@pytest.mark.parametrize(
    "options",
    [{"limit": 101}, {"limit": -1}, {"offset": -1}, {"offset": 991}, {"query": "a" * 1001}],
)
def test_a_request_past_a_limit_is_refused(index, options):
    with pytest.raises(InvalidError):
        index(a="otter").search(**{"query": "otter"} | options)
