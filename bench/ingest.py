"""From a seed to searchable: a crawl beside Scrapy, and a folder beside Pagefind."""

import itertools
import json
import re
from pathlib import Path

from bench.support.cache import peer_python, run
from bench.support.corpus import html_files, site_root
from bench.support.measure import duration, print_table, timed
from bench.support.stack import shoal_stack

# Scrapy is stopped once it has taken this many times as long as Shoal, and a minute at least.
_PATIENCE = 4.2


def crawl(session):
    python, spider = peer_python("scrapy"), Path(__file__).parent / "peers/spider.py"
    rows = {}
    for corpus, style in itertools.product((session.small, session.large), ("tuned", "usual")):
        ours = corpus()
        if (ours.name, style) in rows:
            continue
        output, patience = session.folder() / "pages.jsonl", max(60, _PATIENCE * ours.seconds)
        peer = json.loads(run(python, spider, style, ours.seed, output, patience))
        output.unlink()
        over = "" if peer["finished"] else "over "
        rows[ours.name, style] = (
            ours.name,
            f"{duration(ours.seconds)}, {ours.pages:,} pages",
            style,
            f"{over}{duration(peer['seconds'])}, {peer['pages']:,} pages",
            f"{over}{peer['seconds'] / ours.seconds:.1f}x",
        )
    columns = ("Site", "Shoal, with its index", "Spider", f"Scrapy {peer['version']}", "Ratio")
    print_table("Seed URL to searchable", columns, rows.values())


def folder(session):
    python = peer_python("pagefind[extended]")  # The build that segments Chinese.
    where = "from pagefind.service import get_executable; print(get_executable())"
    pagefind = run(python, "-c", where).strip()
    session.stop_clusters()
    rows = []
    for name in session.sites or ("boost", "libreoffice-zh"):
        root = site_root(name)
        for path in html_files(root):
            (root / path).read_bytes()  # Neither should be the one that waits for the disk.
        with shoal_stack(session.folder()) as cluster:
            ours = timed(cluster.cli, "seed", root, "--include", "*.html", "--wait", timeout=3600)
            pages = cluster.status()["pages"]
        theirs = timed(run, pagefind, "--site", root, "--output-path", session.folder())
        rows.append((name, f"{pages:,}", duration(ours), duration(theirs), f"{theirs / ours:.1f}x"))
    version = re.search(r"\d[\d.]+", run(pagefind, "--version"))[0]
    columns = ("Folder", "Pages", "Shoal", f"Pagefind {version}", "Ratio")
    print_table("Folder to searchable", columns, rows)
