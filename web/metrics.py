"""Prometheus metrics: the cluster's status, and this node's own requests."""

import mmap
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from common.messages.api import Status

if TYPE_CHECKING:
    from prometheus_client import Metric

_BOUNDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0)
_ROUTES = ("other", "search")
# A route's row: a count for each bound and one beyond, the sum of seconds, then 1xx to 5xx.
_SECONDS = len(_BOUNDS) + 1
_WIDTH = _SECONDS + 6


class Figures:
    """Request counts in shared memory. Each worker writes rows of its own, and reads them all."""

    def __init__(self, workers: int) -> None:
        self.worker = 0
        self._cells = memoryview(mmap.mmap(-1, 8 * _WIDTH * len(_ROUTES) * workers)).cast("d")

    def count(self, searching: bool, status: str, seconds: float) -> None:
        row = (self.worker * len(_ROUTES) + searching) * _WIDTH
        self._cells[row + bisect_left(_BOUNDS, seconds)] += 1
        self._cells[row + _SECONDS] += seconds
        self._cells[row + _SECONDS + int(status[0])] += 1

    def totals(self) -> Iterator[tuple[str, list[float]]]:
        step = _WIDTH * len(_ROUTES)
        for row, route in enumerate(_ROUTES):
            yield route, [sum(self._cells[row * _WIDTH + cell :: step]) for cell in range(_WIDTH)]


def exposition(figures: Figures, status: Status | None) -> bytes:
    """Return the text that Prometheus scrapes. `status` is None when no master answers."""
    # Most nodes are never scraped, and need not load the library.
    from prometheus_client import generate_latest

    class Collector:
        def collect(self) -> Iterator["Metric"]:
            yield from _node_metrics(figures)
            yield _metric("master_up", "Whether a master answers.", {(): status is not None})
            if status:
                yield from _cluster_metrics(status)

    return generate_latest(Collector())


def _node_metrics(figures: Figures) -> Iterator["Metric"]:
    from prometheus_client.core import HistogramMetricFamily

    times = HistogramMetricFamily(
        "shoal_http_request_duration_seconds", "Time to answer a request.", labels=["route"]
    )
    answers: dict[tuple[str, ...], float] = {}
    for route, cells in figures.totals():
        bounds = [*map(str, _BOUNDS), "+Inf"]
        buckets = list(zip(bounds, accumulate(cells[:_SECONDS]), strict=True))
        times.add_metric([route], buckets, cells[_SECONDS])
        answers |= {(route, f"{kind}xx"): cells[_SECONDS + kind] for kind in range(2, 6)}
    yield times
    yield _metric("http_requests_total", "Requests to this node.", answers, "route", "status")


def _cluster_metrics(status: Status) -> Iterator["Metric"]:
    """Sources appear only as sums, since a seed's address can itself be a secret."""
    sources, shards = status.sources, status.shards
    plain = [
        ("pages", "Pages in the index.", status.pages),
        ("idle", "Whether all work is done.", status.idle),
        ("analysing", "Whether link analysis is running.", status.analysing),
        ("queued_urls", "URLs that wait to be fetched.", sum(s.queued for s in sources)),
        ("move_slots_left", "Slots still to move.", status.move.slots_left if status.move else 0),
        ("searches_total", "Searches that the master has answered.", status.searches),
        ("partial_searches_total", "Searches that missed a shard.", status.partial_searches),
    ]
    for name, text, value in plain:
        yield _metric(name, text, {(): value})
    for name, text in [
        ("pages", "Pages in a shard."),
        ("slots", "Slots that a shard owns."),
        ("segments", "Segments of a shard's index."),
    ]:
        yield _metric(f"shard_{name}", text, {(s.name,): getattr(s, name) for s in shards}, "shard")
    ready = {(shard.name,): shard.state not in ("missing", "loading") for shard in shards}
    yield _metric("shard_up", "Whether a shard answers.", ready, "shard")
    lags = {(s.name, c.node): c.lag for s in shards for c in s.copies if not c.writer}
    yield _metric("replica_lag_commits", "Commits that a replica lacks.", lags, "shard", "node")
    yield _metric("nodes", "Connected nodes.", Counter((n.role,) for n in status.nodes), "role")
    yield _metric("sources", "Sources.", Counter((s.state,) for s in sources), "state")
    outcomes: Counter[tuple[str]] = Counter()
    for source in sources:
        outcomes.update({(reason,): count for reason, count in source.outcomes.items()})
    yield _metric("urls", "Known URLs, by what became of them.", outcomes, "reason")


def _metric(name: str, text: str, samples: Mapping[Any, float], *labels: str) -> "Metric":
    from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    metric = kind(f"shoal_{name}", text, labels=labels)
    for label_values, value in samples.items():
        metric.add_metric(label_values, float(value))
    return metric
