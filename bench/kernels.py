"""One shard's top 10 beside tantivy's and Lucene's, on the same fields and queries.

Every engine gets its queries already parsed, and is timed in CPU time on one thread. Shoal's
time is that of a whole answer to the master: it counts every match, ranks 20 pages, and reads
their positions for the bonuses. The peers rank 10 by BM25 and count nothing, so Shoal is also
timed without the bonuses.
"""

import itertools
import json
import random
import re
import tempfile
import time
from pathlib import Path

import click

from bench.support.cache import cache_folder, conda_environment, peer_python, run
from bench.support.corpus import SITES, extracted, read_queries
from bench.support.generated import passages
from bench.support.measure import print_table
from common.page import DEFINED_TERM, Fields
from tests.search.local import LocalCluster, docs_of

PEERS = Path(__file__).parent / "peers"
ROUNDS = 3  # The quickest counts.
FRESH_QUERIES = 300
FORMS = {
    "any word": " ".join,
    "all words": lambda words: " ".join(f"+{word}" for word in words),
    "phrase": lambda words: '"' + " ".join(words) + '"',
}
_WORD_RUN = re.compile(r"(?<= )[a-z]{2,} [a-z]{2,}(?: [a-z]{2,})?(?= )")


def draw_queries(pages):
    """Return groups of queries: AOL's, and runs of two or three words from the pages."""
    aol = [q["query"].split() for q in read_queries("aol") if q["tags"][0] == "union"]
    fresh = []
    while len(fresh) < FRESH_QUERIES:
        if runs := _WORD_RUN.findall(random.choice(pages)[1].text):
            fresh.append(random.choice(runs).split()[: random.randint(2, 3)])
    return {
        f"{form}, {source}": list(map(spell, queries))
        for form, spell in FORMS.items()
        for source, queries in (("AOL", aol), ("fresh", fresh))
    }


def first_rounds(cluster, queries, without=()):
    """Return the message that the master sends to a shard for each query."""
    bodies = []

    class Listener:
        partial = False

        def ask_all(self, body):
            bodies.append(body)
            return {}

    for query in queries:
        cluster.search(query, view=Listener(), snippets=False, correct=False, without=without)
    return bodies


def time_shoal(cluster, groups, without=()):
    ((snapshot, slots),) = cluster.shards.values()
    seconds = {}
    for group, queries in groups.items():
        bodies, times = first_rounds(cluster, queries, without), []
        for _ in range(ROUNDS):
            started = time.process_time()
            for body in bodies:
                snapshot.answer(body, slots)
            times.append(time.process_time() - started)
        seconds[group] = min(times) / len(bodies)
    return seconds


def write_for_peers(folder, pages, groups):
    with (folder / "documents").open("w", encoding="utf-8") as file:
        for _, fields in pages:
            named = [
                (s.level == DEFINED_TERM, fields.text[s.start : s.end]) for s in fields.sections
            ]
            headings, terms = (" ".join(t for k, t in named if k == kind) for kind in (False, True))
            values = (fields.title, headings, terms, fields.text)
            print(*(" ".join(value.split()) for value in values), sep="\t", file=file)
    lines = (f"{group}\t{query}\n" for group, queries in groups.items() for query in queries)
    (folder / "queries").write_text("".join(lines), "utf-8")


def time_peer(*command):
    return dict(map(json.loads, run(*command, ROUNDS).splitlines()))


def compare(title, pages, lucene):
    groups = draw_queries(pages)
    with tempfile.TemporaryDirectory(dir=cache_folder()) as name:
        folder = Path(name)
        write_for_peers(folder, pages, groups)
        peers = {"tantivy": time_peer(peer_python("tantivy"), PEERS / "tantivy_top.py", folder)}
        if lucene:
            home = conda_environment("opensearch")
            java = (home / "lib/jvm/bin/java", "--add-modules=jdk.incubator.vector")
            jars = ("-cp", home / "libexec/opensearch/lib/*")
            peers["Lucene"] = time_peer(*java, *jars, PEERS / "LuceneTop.java", folder)
        cluster = LocalCluster.of(docs_of(pages))
        own, plain = time_shoal(cluster, groups), time_shoal(cluster, groups, ["bonuses"])
    rows = []
    for group, took in own.items():
        others = [(f"{p[group] * 1e6:,.0f} µs", f"{p[group] / took:.1f}x") for p in peers.values()]
        times = (f"{seconds * 1e6:,.0f} µs" for seconds in (took, plain[group]))
        rows.append((group, *times, *itertools.chain(*others)))
    columns = (
        "Queries",
        "Shoal",
        "Without bonuses",
        *(cell for peer in peers for cell in (peer, "Ratio")),
    )
    print_table(f"One shard's top 10: {len(pages):,} {title}", columns, rows)


@click.command(context_settings={"show_default": True}, help=__doc__)
@click.option("--site", "sites", multiple=True, type=click.Choice(list(SITES)), help="Only these.")
@click.option("--passages", "count", default=1_000_000, help="0 leaves the passages out.")
@click.option("--lucene/--no-lucene", default=True)
def main(sites, count, lucene):
    compare("pages of the docs corpus", list(extracted(sites or SITES)), lucene)
    if count:
        texts = itertools.islice(itertools.cycle(passages(sites)), count)
        pages = [(f"http://passages.test/{n}", Fields("", text)) for n, text in enumerate(texts)]
        compare("passages", pages, lucene)


if __name__ == "__main__":
    main()
