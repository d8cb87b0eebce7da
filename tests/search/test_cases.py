"""Faults that users of other search engines have reported, through a real cluster."""

import pytest

BASE = "http://cases.test/"
MANUAL = "<h1>Tuning</h1><p>Raise the watermark when the queue of the spooler stays long.</p>"
PAGES = {
    "distributed": ("一", "分布式数据库"),
    "deadlock": ("二", "检测死锁"),
    "rights": ("三", "权利"),
    "power": ("四", "权力"),
    "threads": ("五", "調整執行緒數量"),
    "wide": ("Wide", "ＭｙＳＱＬ８"),
    "1": ("C tips", "C tips"),
    "2": ("C++ tips", "C++ tips"),
    "3": ("C# tips", "C# tips"),
    "template": ("Template", "std::deque&lt;int&gt;"),
    "whole": ("Setting", "max_retry_count"),
    "apart": ("Advice", "The max is high, so retry and count again"),
    "option": ("Option", "Run with --force"),
    "statement": ("The with statement", "It closes files."),
    "mention": ("Files", "Open it with care, and close it with a call."),
    "cv": ("Jobs", "résumé resume"),
    "restart": ("六", "备份完成后重启"),
    "research": ("Research", "R&amp;D amp"),
    **{f"{version}/tuning": ("Tuning", MANUAL) for version in ("v1", "v2", "latest")},
}


@pytest.fixture(scope="module")
def cluster(start_cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    for name, (title, body) in PAGES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        html = f'<meta charset="utf-8"><title>{title}</title><div>{body}</div>'
        (folder / f"{name}.html").write_text(html, "utf-8")
    cluster = start_cluster(shards=3)
    cluster.cli("seed", folder, "--base-url", BASE, "--wait")
    return cluster


def found(cluster, query):
    result = cluster.search(query)
    assert not result["corrected"]
    return [hit["url"].removeprefix(BASE).removesuffix(".html") for hit in result["hits"]]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("数据", ["distributed"]),
        ("锁", ["deadlock"]),
        ("权利", ["rights"]),
        ("執行緒", ["threads"]),
        ("执行绪", ["threads"]),
        ("mysql8", ["wide"]),
        ("std::deque", ["template"]),
        ("deque", ["template"]),
        ("retry", ["apart", "whole"]),
        ("max_retry_count", ["whole", "apart"]),
        ("--force", ["option"]),
        ("résumé", ["cv"]),
        ("resume", ["cv"]),
    ],
)
def test_a_query_finds_exactly_its_pages(cluster, query, expected):
    assert found(cluster, query) == expected


@pytest.mark.parametrize(
    ("query", "first"), [("c++", "2"), ("c#", "3"), ("c", "1"), ("with", "statement")]
)
def test_the_page_that_a_query_names_is_first(cluster, query, first):
    assert found(cluster, query)[0] == first


def test_exactly_the_word_is_marked(cluster):
    (hit,) = cluster.search("备份")["hits"]
    assert (hit["snippet"], hit["marks"]) == ("备份完成后重启", [[0, 2]])


def test_marks_do_not_break_into_escapes(cluster):
    assert "R&amp;D <mark>amp</mark>" in cluster.get("/", q="amp").text


@pytest.mark.parametrize("query", ['"unclosed', "site:", "-", "()", "😀", ""])
def test_a_broken_query_gets_a_result_page(cluster, query):
    assert cluster.search(query)["hits"] == []
    assert cluster.get("/", q=query).status_code == 200


def test_one_manual_under_three_paths_is_one_hit(cluster):
    result = cluster.search("watermark")
    (hit,) = result["hits"]
    urls = {hit["url"], *(copy["url"] for copy in hit["duplicates"])}
    assert urls == {f"{BASE}{version}/tuning.html" for version in ("v1", "v2", "latest")}
    assert result["total"] == 1
