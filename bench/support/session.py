"""One run of the benchmarks: its options, and the crawled corpora that its parts share."""

import contextlib
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from bench.support.corpus import SITES
from bench.support.measure import timed
from bench.support.nginx import Nginx, serve_sites
from bench.support.stack import shoal_stack
from tests.support.cluster import Cluster


class Crawled(NamedTuple):
    name: str
    cluster: Cluster
    server: Nginx
    seed: str
    pages: int
    seconds: float


@dataclass
class Session:
    work: Path
    stack: contextlib.ExitStack
    sites: tuple
    seconds: int
    warm: int
    pages: list
    shards: list
    minutes: float
    _crawled: dict = field(default_factory=dict)

    def folder(self):
        return Path(tempfile.mkdtemp(dir=self.work))

    def small(self):
        return self._crawl(self.sites[:1] or ("boost",))

    def large(self):
        return self._crawl(self.sites or tuple(SITES))

    def stop_clusters(self):
        """Leave the machine to a part that starts its own. A later part starts them again."""
        for crawled in self._crawled.values():
            crawled.cluster.stop()

    def _crawl(self, sites):
        if sites not in self._crawled:
            self.stop_clusters()
            server = self.stack.enter_context(serve_sites(self.folder(), sites))
            cluster = self.stack.enter_context(shoal_stack(self.folder()))
            seed = server.url + "index.html"
            seconds = timed(cluster.cli, "seed", seed, "--wait", timeout=3600)
            name = "docs corpus" if len(sites) == len(SITES) else " + ".join(sites)
            pages = cluster.status()["pages"]
            self._crawled[sites] = Crawled(name, cluster, server, seed, pages, seconds)
        if not self._crawled[sites].cluster.running:
            self.stop_clusters()
            self._crawled[sites].cluster.start()
        return self._crawled[sites]
