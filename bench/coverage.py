"""Does Shoal account for every HTML page that `wget -r` reaches? `bench/run coverage [SITE...]`

A page must be indexed, or `why` must give a reason that the page's own bytes bear out. Each site
is then crawled again, which must transfer no page.
"""

import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from urllib.parse import unquote

from bench.support.corpus import site_root
from bench.support.measure import print_table
from bench.support.nginx import Nginx
from common.urls import normalise
from tests.support.cluster import Cluster
from tests.support.needs import need

SEEDS = {
    "boost": "index.html",
    "python": "index.html",
    "postgresql": "index.html",
    "libreoffice-zh": "zh-CN/text/shared/05/new_help.html",
    "linux": "index.html",
}
# What a page must hold for each reason to be right.
EVIDENCE = {
    "noindex": rb"<meta[^>]*noindex",
    "moved": rb"<meta[^>]*refresh",
    "noscript": rb"<noscript>\s*<meta[^>]*refresh",  # On the page that leads to it.
    "needs-javascript": rb"<script",
}
_LOG_SECONDS = 0.3  # nginx writes its log a moment late.


def requests_during(nginx, action):
    before = len(nginx.requests())
    action()
    time.sleep(_LOG_SECONDS)
    return nginx.requests()[before:]


def compare(name, folder):
    """Return a row of the table, and the faults found."""
    root = site_root(name)
    with Nginx(folder / "nginx", root) as nginx, Cluster(folder) as cluster:
        seed = nginx.url + SEEDS[name]
        wget = [need("wget"), "-rq", "-l", "inf", "--no-proxy", "-P", folder / "wget", seed]
        theirs = requests_during(nginx, lambda: subprocess.run(wget, check=False))
        ours = requests_during(nginx, lambda: cluster.cli("seed", seed, "--scope=host", "--wait"))
        again = requests_during(nginx, lambda: cluster.cli("recrawl", seed, "--wait"))

        reached = {normalise(path, nginx.url) for status, _, path in theirs if status == 200}
        pages = sorted(url for url in reached if re.search(r"(\.html?|/)(\?|$)", url))
        reasons, faults = Counter(), []
        for url in pages:
            story = cluster.get("/api/why", url=url).json()
            (visit,) = story["visits"]
            reasons[visit["reason"]] += 1
            if not story["indexed"] and not is_borne_out(visit, root, nginx.url):
                faults.append(f"{url}: {story['summary']}")
        indexed = cluster.status()["pages"]
    asked = Counter(path for _, _, path in ours)
    faults += [f"{path} was requested {n} times." for path, n in asked.items() if n > 1]
    resent = [path for status, _, path in again if status == 200]
    faults += [f"{path} was transferred again." for path in resent]
    counts = ", ".join(f"{count:,} {reason}" for reason, count in reasons.most_common())
    return (name, f"{len(pages):,}", counts, f"{indexed:,}", len(resent), len(faults)), faults


def is_borne_out(visit, root, base):
    reason = visit["reason"]
    url = visit["linked_from"] if reason == "noscript" else visit["url"]
    file = root / unquote(url.removeprefix(base).partition("?")[0])
    body = (file / "index.html" if file.is_dir() else file).read_bytes()
    return reason in EVIDENCE and bool(re.search(EVIDENCE[reason], body, re.I))


def main(names):
    if not set(names) <= SEEDS.keys():
        sys.exit(f"{__doc__}\nThe sites are {', '.join(SEEDS)}.")
    rows, faults = [], []
    for name in names or SEEDS:
        with tempfile.TemporaryDirectory() as folder:
            row, found = compare(name, Path(folder))
        rows.append(row)
        faults += found
    columns = ("Site", "wget's pages", "Their outcomes", "Shoal's pages", "Sent again", "Faults")
    print_table("Coverage beside wget -r", columns, rows)
    sys.exit("\n".join(faults[:50]) or None)


if __name__ == "__main__":
    main(sys.argv[1:])
