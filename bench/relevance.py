"""Score judged queries through the HTTP API, beside OpenSearch, and with each signal off.

A folder of judged sets holds a folder for each. It has `queries.jsonl`, and either `site.json`,
which names a Debian package, or `docs.jsonl.gz`. Sites are scored by MRR@10, others by nDCG@10.
"""

import contextlib
import gzip
import json
import math
import random
import re
import string
import tempfile
from fnmatch import fnmatch
from html import escape
from http.client import HTTPConnection
from pathlib import Path
from statistics import fmean
from urllib.parse import unquote

import click

from bench.support.cache import cache_folder
from bench.support.corpus import JUDGED, SITES, html_files, site_root
from bench.support.measure import print_table
from bench.support.opensearch import OpenSearch
from bench.support.queries import search_path, stored_pages
from common.page import unpack_fields
from master.search.weights import SIGNALS
from tests.support.cluster import Cluster

BASE = "http://judged.test/"
PEER_FIELDS = ["title^3", "headings^2", "body"]
PEER_FORMS = ("best_fields", "most_fields", "cross_fields", "combined_fields")


class JudgedSet:
    def __init__(self, folder):
        self.name, self._folder = folder.name, folder
        self.is_site = (folder / "site.json").exists()
        self.about = json.loads(
            (folder / ("site.json" if self.is_site else "source.json")).read_text()
        )
        self.queries = list(map(json.loads, (folder / "queries.jsonl").read_text().splitlines()))

    def files(self):
        """Yield each page's path and bytes, without what would give the answers away."""
        if self.is_site:
            SITES[self.name] = self.about["package"], self.about["root"]
            root = site_root(self.name)
            for path in html_files(root):
                if not any(fnmatch(path, pattern) for pattern in self.about.get("exclude", ())):
                    body = (root / path).read_bytes()
                    for pattern in self.about.get("strip", ()):
                        body = re.sub(pattern.encode(), b"", body)
                    yield path, body
            return
        with gzip.open(self._folder / "docs.jsonl.gz", "rt", encoding="utf-8") as lines:
            for doc in map(json.loads, lines):
                head = f'<meta charset="utf-8"><title>{escape(doc["title"])}</title>'
                yield f"{doc['id']}.html", f"{head}<p>{escape(doc['text'])}</p>".encode()

    def score(self, search, spell=str):
        """`search` returns the URLs of a query's first ten hits."""
        return fmean(self._judge(search(spell(q["query"])), q["relevant"]) for q in self.queries)

    def _judge(self, urls, relevant):
        names = [unquote(url.removeprefix(BASE)) for url in urls]
        if self.is_site:
            return next((1 / rank for rank, name in enumerate(names, 1) if name in relevant), 0)
        gains = [1 / math.log2(rank + 2) for rank in range(10)]
        found = (g for g, name in zip(gains, names, strict=False) if name[:-5] in relevant)
        return sum(found) / sum(gains[: len(relevant)])


def with_typo(query):
    """Drop, add, change or swap a letter in one word of four letters or more."""
    chance = random.Random(query)
    words = list(re.finditer("[A-Za-z]{4,}", query))
    if not words:
        return query
    word = chance.choice(words)
    at, letter = (
        chance.randrange(word.start() + 1, word.end() - 1),
        chance.choice(string.ascii_lowercase),
    )
    head, own, after = query[:at], query[at], query[at + 1 :]
    slips = [after, letter + own + after, letter + after, after[0] + own + after[1:]]
    return head + chance.choice([slip for slip in slips if slip.lower() != (own + after).lower()])


def score_shoal(judged, cluster, signals):
    connection = HTTPConnection("127.0.0.1", cluster.port)

    def searching(**options):
        def search(query):
            connection.request("GET", search_path(query, snippets=0, **options))
            answer = json.load(connection.getresponse())
            assert not answer["partial"], answer
            return [hit["url"] for hit in answer["hits"]]

        return search

    scores = {"Shoal": judged.score(searching())}
    if judged.is_site and judged.about["language"] == "en":
        scores["Shoal, with one typo"] = judged.score(searching(), with_typo)
        scores["Shoal, typed in lower case"] = judged.score(searching(), str.lower)
    return scores | {f"Without `{s}`": judged.score(searching(without=s)) for s in signals}


def score_peer(judged, cluster, peer):
    """Give OpenSearch the text that Shoal extracted, and take the best of its query forms."""
    text = {"type": "text", "analyzer": "cjk" if judged.about["language"] == "zh" else "english"}
    properties = dict.fromkeys(("title", "headings", "body"), text) | {"url": {"type": "keyword"}}
    documents = []
    for page in stored_pages(cluster):
        fields = unpack_fields(page.fields)
        headings = "\n".join(fields.text[s.start : s.end] for s in fields.sections)
        values = (fields.title, headings, fields.text, page.url)
        documents.append(dict(zip(properties, values, strict=True)))
    peer.load(judged.name, {"mappings": {"properties": properties}}, documents)

    def searching(form):
        def search(query):
            asked = {"query": query, "fields": PEER_FIELDS}
            kind = (
                {form: asked}
                if form == "combined_fields"
                else {"multi_match": asked | {"type": form}}
            )
            body = {"query": kind, "_source": False, "docvalue_fields": ["url"]}
            hits = peer.call("POST", f"/{judged.name}/_search", body)["hits"]["hits"]
            return [hit["fields"]["url"][0] for hit in hits]

        return search

    return {"OpenSearch": max(judged.score(searching(form)) for form in PEER_FORMS)}


def measure(judged, peer, signals):
    with tempfile.TemporaryDirectory(dir=cache_folder()) as name:
        folder = Path(name)
        for path, body in judged.files():
            (folder / "site" / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / "site" / path).write_bytes(body)
        with Cluster(folder, shards=2) as cluster:
            cluster.cli("seed", folder / "site", "--base-url", BASE, "--wait")
            scores = score_peer(judged, cluster, peer) if peer else {}
            return scores | score_shoal(judged, cluster, signals)


@click.command(context_settings={"show_default": True}, help=__doc__)
@click.argument("folder", default=JUDGED, type=click.Path(True, False, path_type=Path))
@click.option("--set", "names", multiple=True, help="Only the sets of these names.")
@click.option("--peer/--no-peer", default=True, help="Score OpenSearch too.")
@click.option("--signals/--no-signals", default=True, help="Turn each signal off in turn.")
def main(folder, names, peer, signals):
    sets = [JudgedSet(path.parent) for path in sorted(folder.glob("*/queries.jsonl"))]
    sets = sorted((s for s in sets if not names or s.name in names), key=lambda s: not s.is_site)
    if not sets:
        raise click.ClickException(f"No such judged set is in {folder}. See --help.")
    cache_folder().mkdir(parents=True, exist_ok=True)
    with OpenSearch() if peer else contextlib.nullcontext() as server:
        scores = {judged: measure(judged, server, SIGNALS if signals else ()) for judged in sets}
    rows = []
    for row in max(scores.values(), key=len):
        sites = [scores[judged].get(row) for judged in sets if judged.is_site]
        cells = [scores[judged].get(row) for judged in sets]
        cells.append(fmean(sites) if sites and None not in sites else None)
        rows.append((row, *("" if cell is None else f"{cell:.3f}" for cell in cells)))
    print_table("Relevance", ("", *(judged.name for judged in sets), "Mean of the sites"), rows)


if __name__ == "__main__":
    main()
