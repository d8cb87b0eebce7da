"""Spelling, completion, the operator's tuning, keywords, and queries that make no sense."""

import random

import pytest
from rapidfuzz.distance import OSA

from common.errors import ShoalError
from common.messages.api import Tuning
from common.page import Fields
from common.urls import url_id
from master.search import Searcher
from master.search.lexicon import Lexicon
from tests.search import generated
from tests.search.local import LocalCluster, docs_of


def test_a_query_with_no_hits_shows_those_of_its_correction_and_says_so(index):
    cluster = index(a="replication slot", b="backup")
    result = cluster.search('"replicaton slot" site:site.test')
    assert (result.corrected, result.suggestion) == (True, '"replication slot" site:site.test')
    assert (result.query, result.total) == ('"replicaton slot" site:site.test', 1)
    assert cluster.found("replicaton", correct=False) == []
    nothing = cluster.search("replicaton site:elsewhere.test")
    assert (nothing.total, nothing.corrected, nothing.suggestion) == (0, False, None)


def test_a_typo_beside_a_known_word_is_offered_a_correction_and_ranked_by_it(index):
    cluster = index(a="slot slot machine", b="slot for replication", c="replication")
    result = cluster.search("replcation slot")
    assert (result.corrected, result.suggestion) == (False, "replication slot")
    assert cluster.found("replcation slot") == ["b", "a"]


def test_a_correction_is_always_one_of_the_nearest_words(index):
    chance = random.Random(1)
    draw = lambda: "".join(chance.choices("abcdeé", k=chance.randint(3, 10)))  # noqa: E731
    words = {draw().replace("é", "f") for _ in range(1500)}
    lexicon = Lexicon.load(index(page=" ".join(words)).lexicon())
    for typed in {draw() for _ in range(400)} - words:
        nearest = min(OSA.distance(typed, word) for word in words)
        found = lexicon.correction(typed)
        if nearest <= (2 if len(typed) >= 8 else 1):
            assert OSA.distance(typed, found) == nearest
        else:
            assert found is None


def test_pages_are_found_before_there_is_a_lexicon_and_by_words_newer_than_it(index):
    old, cluster = index(a="otter"), index(a="otter", b="otters utter", c=Fields("Utter", "utter"))
    cluster.searcher = Searcher()
    assert cluster.found("utter") == ["c", "b"]
    cluster.searcher.load_lexicon(old.lexicon())
    assert sorted(cluster.found("utter")) == ["b", "c"]


def test_a_damaged_lexicon_is_refused_and_the_old_one_stays(index):
    cluster = index(a="otter")
    data = cluster.lexicon()
    for damaged in (b"", data[:-3], data[:9] + b"\xff" + data[10:], data[:30] + b"?" + data[31:]):
        with pytest.raises(ShoalError, match="rebuilt"):
            cluster.searcher.load_lexicon(damaged)
    assert cluster.found("ott*") == ["a"]


def test_typing_completes_the_last_word_only(index):
    cluster = index(a="replication", b="backup", c="replica")
    assert cluster.found("repl", correct=False) == []
    assert sorted(cluster.found("back repl", typing=True)) == ["a", "c"]
    assert cluster.found("replica", typing=True) == ["c", "a"]
    assert cluster.found("repl ", typing=True) == []
    assert cluster.found("bakcup", typing=True) == ["b"]


def test_suggestions_are_the_commonest_words_that_give_hits(index):
    cluster = index(
        a="replica backup", b="replication", c="replication", d="数据库备份", e="数据表"
    )
    suggest = lambda query: cluster.searcher.suggest(query, cluster)  # noqa: E731
    assert suggest("Repl") == ["replication", "replica"]
    assert suggest("backup repl") == ["backup replica"]
    assert suggest("bakcup") == ["backup"]
    assert set(suggest("数据")) == {"数据", "数据库", "数据表"}
    assert suggest("") == suggest("site:repl") == suggest("zzzz") == []


def test_synonyms_apply_at_once_in_both_directions_and_to_phrases(index):
    cluster = index(a="k8s", b="kubernetes", c="hard disk", d="hard work", e="硬盘坏了")
    assert cluster.found("k8s") == ["a"]
    cluster.searcher.tune(Tuning([["K8s", "Kubernetes"], ["hdd", "hard disk", "硬盘"]]))
    assert cluster.found("k8s") == ["a", "b"]
    assert cluster.found("+kubernetes") == ["b", "a"]
    assert cluster.found('"kubernetes"') == ["b"]
    assert sorted(cluster.found("hdd")) == ["c", "e"]
    assert sorted(cluster.found("hard disks")) == ["c", "d", "e"]
    assert "c" in cluster.found("更换硬盘")


def test_pinned_pages_lead_once_whether_or_not_they_match(index):
    cluster = index(
        {f"p{n}": Fields(f"Page {n}", "leave " * n) for n in range(1, 40)} | {"hr": "holidays"}
    )
    plain = cluster.found("leave", limit=100)
    urls = ["http://site.test/hr", "http://site.test/gone", "HTTP://site.test/p1#top", "no url"]
    cluster.searcher.tune(Tuning(pins={"Leave": urls}))
    paged = [path for at in range(0, 50, 5) for path in cluster.found(" leave", limit=5, offset=at)]
    assert paged == ["hr", "p1", *(path for path in plain if path != "p1")]
    assert [hit.pinned for hit in cluster.search("leave", limit=3).hits] == [True, True, False]
    assert cluster.search("leave", limit=100).total == 40


def test_the_user_dictionary_changes_how_a_query_is_cut(index):
    cluster = index(a="云原生平台", b="原生植物")
    assert cluster.found("云原生") == ["a", "b"]
    cluster.searcher.tune(Tuning(dictionary=["雲原生"]))
    assert cluster.found("云原生") == ["a"]


def test_keywords_describe_a_page_and_find_similar_ones(index):
    otters = Fields("Otters", "The otter swims in the river, and otters eat fish in the river.")
    chinese = Fields(
        "数据库备份", "管理员需要定期备份数据库。备份可以保护数据，恢复数据库需要备份文件。"
    )
    pages = {"otters": otters, "copy": otters, "chinese": chinese, "tax": "The tax form"}
    cluster = index(pages | {"rivers": "An otter in a river", "restore": "恢复数据库"})
    for name, best, similar in ("otters", "otters", "rivers"), ("chinese", "数据库", "restore"):
        keywords = cluster.searcher.keywords(pages[name])
        weights = [keyword.weight for keyword in keywords]
        assert (keywords[0].word, weights) == (best, sorted(weights, reverse=True))
        links = cluster.searcher.similar(url_id(f"http://site.test/{name}"), keywords, cluster)
        assert [link.url for link in links] == [f"http://site.test/{similar}"]
    assert len(cluster.searcher.keywords(Fields("", " ".join(generated.WORDS)))) == 20
    assert cluster.searcher.keywords(Fields("", "")) == []


def test_marks_in_a_text_are_sorted_and_skip_what_the_query_excludes(index):
    marks = index(a="x").searcher.mark("备份 run -stop", ["😀備份后 Running, stop", ""])
    assert marks == [[(1, 3), (5, 12)], []]


def test_nothing_typed_is_an_error():
    pages, overlay, _ = generated.site(1, 60)
    cluster = LocalCluster.of(docs_of(pages), overlay, shards=2)
    cluster.searcher.tune(
        Tuning([["-", "the"], ["index", "数据 x"]], {" ": []}, ["", "a", "数据索"])
    )
    pieces = [
        *' "“+-*:()\\/.#_\0\n😀\u0301\u00ad',
        " ",
        " OR ",
        "--",
        "the",
        "inde",
        "数",
        "据",
        "カ",
        "ﷺ",
    ]
    pieces += [
        "site:",
        "title:",
        "lang:",
        "after:",
        "before:2020",
        "filetype:",
        "0000",
        "ｱ",
        "%",
        "㍿",
    ]
    chance = random.Random(2)
    queries = ["".join(chance.choices(pieces, k=chance.randint(0, 9))) for _ in range(2500)]
    queries += [
        (piece * 1000)[:1000] for piece in ("the ", "数据", "s* ", "a.", "the_", '"the" ', "+a-")
    ]
    hits = 0
    for query in queries:
        result = cluster.search(query, typing=chance.random() < 0.5, facets=True, explain=True)
        assert all(hit.score >= 0 for hit in result.hits), query
        hits += bool(result.hits)
        assert all(cluster.searcher.suggest(query, cluster)), query
        assert len(cluster.searcher.mark(query, [query])) == 1
    assert hits > 200
