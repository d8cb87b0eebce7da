"""The docs corpus: every .html file of eight Debian packages."""

import json
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from bench.support.cache import cache_folder, cached, run
from tests.support.needs import SHARED, need

# Each site's package, and the folder in it that is the site's root.
SITES = {
    "boost": ("libboost1.81-doc", "usr/share/doc/libboost1.81-doc/doc/html"),
    "python": ("python3.11-doc", "usr/share/doc/python3.11/html"),
    "postgresql": ("postgresql-doc-15", "usr/share/doc/postgresql-doc-15/html"),
    "linux": ("linux-doc-6.1", "usr/share/doc/linux-doc-6.1/html"),
    "openjdk": ("openjdk-17-doc", "usr/share/doc/openjdk-17-jre-headless"),
    "cppreference": ("cppreference-doc-en-html", "usr/share/cppreference/doc/html"),
    "libreoffice-zh": ("libreoffice-help-zh-cn", "usr/share/libreoffice/help"),
    "gimp-zh": ("gimp-help-zh-cn", "usr/share/gimp/2.0/help/zh_CN"),
}
JUDGED = SHARED / "judged"


def site_root(name):
    """Return a site's folder, fetching and unpacking its package on first use."""
    package, root = SITES[name]

    def build(folder):
        with tempfile.TemporaryDirectory(dir=cache_folder()) as downloads:
            run(need("apt-get"), "download", package, cwd=downloads)
            run("dpkg", "-x", next(Path(downloads).glob("*.deb")), folder)

    return cached(f"corpus/{package}", build) / root


def html_files(root):
    """Return the relative paths of the .html files under a folder, without links, in order."""
    found = (Path(top, name) for top, _, names in os.walk(root) for name in names)
    files = (path for path in found if path.suffix == ".html" and not path.is_symlink())
    return sorted(path.relative_to(root).as_posix() for path in files)


def extracted(names=tuple(SITES)):
    """Yield the URL and the `Fields` of each page of these sites, as Shoal extracts them."""
    roots = {name: site_root(name) for name in names}
    files = [
        (root / p, f"http://{n}.test/{p}") for n, root in roots.items() for p in html_files(root)
    ]
    with ProcessPoolExecutor() as pool:
        yield from pool.map(_extract, files, chunksize=64)


def _extract(file):
    from crawler.extract import extract

    path, url = file
    return url, extract(path.read_bytes(), url, "text/html").fields


def read_queries(name):
    """Return the records of a judged set, or of "aol", which has no judgments."""
    path = JUDGED / ("aol-queries.jsonl" if name == "aol" else f"{name}/queries.jsonl")
    return [json.loads(line) for line in need(path).read_text().splitlines()]
