"""HTTP search beside OpenSearch, on the same text: throughput, latency, memory and stored size."""

import contextlib
import random
import signal
from collections import Counter

from bench.support.corpus import read_queries
from bench.support.load import CONNECTIONS, load
from bench.support.measure import duration, print_table, pss
from bench.support.opensearch import OpenSearch
from bench.support.queries import fresh_queries, search_path, stored_pages
from common.page import unpack_fields
from slave.repository import Blob

_TURNS = 3  # Each side's best counts, since the JVM goes on warming to each kind of request.
_FIELDS = ["title^3", "headings", "body"]
_TEXT = {"type": "text", "analyzer": "both"}
_INDEX = {
    "settings": {
        "number_of_shards": 2,
        "number_of_replicas": 0,
        "index.requests.cache.enable": False,
        # The `cjk` and `english` analyzers in one, since the corpus has both languages.
        "analysis.analyzer.both": {
            "tokenizer": "standard",
            "filter": ["cjk_width", "lowercase", "cjk_bigram", "stop", "porter_stem"],
        },
    },
    "mappings": {
        "properties": {
            # A hit's title and URL come from doc values, which is far quicker than `_source`.
            "url": {"type": "keyword", "index": False},
            "title": _TEXT | {"fields": {"shown": {"type": "keyword", "index": False}}},
            "headings": _TEXT,
            "body": _TEXT | {"index_options": "offsets"},
        }
    },
}


def peer_request(query, snippets, operators):
    # Only AOL's queries are written with operators. To `query_string`, `::` would be an error.
    form = "query_string" if operators else "multi_match"
    body = {
        "query": {form: {"query": query, "fields": _FIELDS}},
        "size": 10,
        "_source": False,
        "docvalue_fields": ["url", "title.shown"],
    }
    if snippets:
        options = {"type": "unified", "fragment_size": 200, "number_of_fragments": 1}
        return "/docs/_search", body | {"highlight": {"fields": {"body": options}}}
    return "/docs/_search", body | {"stored_fields": "_none_"}


def run(session):
    crawled = session.large()
    cluster, documents = crawled.cluster, []
    for page in stored_pages(cluster):
        fields = unpack_fields(page.fields)
        headings = "\n".join(fields.text[s.start : s.end] for s in fields.sections if s.level)
        documents.append(
            {"url": page.url, "title": fields.title, "headings": headings, "body": fields.text}
        )
    texts = [document["body"] for document in documents]
    mixes = _mixes(texts)

    with OpenSearch() as peer:
        peer.load("docs", _INDEX, documents)
        _warm(session, cluster, peer, mixes | {"fresh": fresh_queries(texts, 20_000)})
        for snippets in (True, False):
            rows = [_compare(session, cluster, peer, *mix, snippets) for mix in mixes.items()]
            version = peer.call("GET", "/")["version"]["number"]
            print_table(
                f"HTTP search {'with' if snippets else 'without'} snippets: {crawled.name}, "
                f"{crawled.pages:,} pages, 2 shards, {CONNECTIONS} connections",
                ("Queries", "Shoal", f"OpenSearch {version}", "Ratio", "p99", "Its p99", "Ratio"),
                rows,
            )
        assert cluster.status()["partial_searches"] == 0, "A partial answer is no answer."
        _print_memory(cluster, pss(peer.pid))
        store = peer.call("GET", "/docs/_stats/store")["_all"]["total"]["store"]["size_in_bytes"]
        _print_sizes(cluster, store)


def _mixes(texts):
    sets = ("boost", "postgresql", "python", "libreoffice-zh")
    return {
        "judged": [record["query"] for name in sets for record in read_queries(name)],
        "AOL": [record["query"] for record in read_queries("aol")],
        "fresh": fresh_queries(texts, 20_000),
    }


def _warm(session, cluster, peer, mixes):
    jobs = [(q, name == "AOL") for name, queries in mixes.items() for q in queries[:2000]]
    random.shuffle(jobs)
    cluster.search("中文词典")  # The dictionary loads on first use.
    for snippets in (True, False):
        requests = [peer_request(query, snippets, operators) for query, operators in jobs]
        load(peer.url, requests, session.warm // 2 + 1)
        load(cluster.url, [search_path(query, snippets=int(snippets)) for query, _ in jobs], 1)


def _compare(session, cluster, peer, name, queries, snippets):
    runs = [_turn(session, cluster, peer, name, queries, snippets) for _ in range(_TURNS)]
    ours, theirs = (max(own, key=lambda run: run.rate) for own in zip(*runs, strict=True))
    rates = f"{ours.rate:,.0f}/s", f"{theirs.rate:,.0f}/s", f"{ours.rate / theirs.rate:.1f}x"
    return name, *rates, duration(ours.p99), duration(theirs.p99), f"{ours.p99 / theirs.p99:.2f}"


def _turn(session, cluster, peer, name, queries, snippets):
    queries = random.sample(queries, len(queries))
    # OpenSearch is not asked for a second search when a query is misspelt, so neither is Shoal.
    paths = [search_path(query, snippets=int(snippets), correct=0) for query in queries]
    with _paused(peer):
        ours = load(cluster.url, paths, session.seconds)
    requests = [peer_request(query, snippets, name == "AOL") for query in queries]
    return ours, load(peer.url, requests, session.seconds)


@contextlib.contextmanager
def _paused(peer):
    """Keep the JVM's compiler and collector off the cores."""
    peer.signal(signal.SIGSTOP)
    try:
        yield
    finally:
        peer.signal(signal.SIGCONT)


def _print_memory(cluster, theirs):
    ours = pss(cluster.pid)
    rows = [(f"Shoal's {role}", pss(*pids)) for role, pids in cluster.pids().items()]
    rows += [
        (f"**All of Shoal**, {ours / theirs:.2f} of OpenSearch", ours),
        ("MySQL", pss(cluster.mysql.pid)),
        ("Redis", pss(cluster.redis_server.pid)),
        ("**OpenSearch**, default heap", theirs),
    ]
    print_table(
        "Memory while serving", ("Processes", "PSS"), [(n, f"{v:,.0f} MB") for n, v in rows]
    )


def _print_sizes(cluster, theirs):
    shards = [f"shoal_{shard['name']}" for shard in cluster.status()["shards"]]
    sizes = Counter()
    for name in shards:
        select = f"SELECT kind, SUM(LENGTH(data)) FROM {name}.chunks GROUP BY kind"
        sizes.update({kind: int(size) for kind, size in cluster.mysql.query(select)})
    originals, links = sizes.pop(Blob.PAGE), sizes.pop(Blob.LINKS)
    ours = sizes.total()
    files = sum(f.stat().st_size for f in (cluster.mysql.folder / "data").glob("shoal_*/*"))
    rows = [
        (f"**Shoal's index, anchors and text**, {ours / theirs:.2f} of OpenSearch", ours),
        (f"With each page's links, {(ours + links) / theirs:.2f} of OpenSearch", ours + links),
        ("Shoal's original pages, with their headers", originals),
        ("MySQL's files for all that and the catalog, with their free space", files),
        ("**OpenSearch's store**, merged", theirs),
    ]
    print_table("Stored size", ("What", "Size"), [(n, f"{v / 1e6:,.0f} MB") for n, v in rows])
