"""HTTP load from wrk: one thread, eight connections, and a list of requests in rotation."""

import json
import tempfile
from pathlib import Path
from typing import NamedTuple

from bench.support.cache import run
from tests.support.needs import need

CONNECTIONS = 8


class Load(NamedTuple):
    requests: int
    rate: float  # A second.
    p50: float  # In seconds.
    p99: float


def load(url, requests, seconds):
    """Each request is a path to GET, or a path and a JSON body to POST. All must succeed."""
    lines = (r if isinstance(r, str) else f"{r[0]} {json.dumps(r[1])}" for r in requests)
    with tempfile.NamedTemporaryFile("w") as file:
        file.write("".join(f"{line}\n" for line in lines))
        file.flush()
        options = ("-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "--timeout", "30s")
        script = Path(__file__).with_suffix(".lua")
        output = run(need("wrk"), *options, "-s", script, url, "--", file.name)
    count, micros, p50, p99, errors = map(int, output.splitlines()[-1].split())
    assert count and not errors, output
    return Load(count, count / micros * 1e6, p50 / 1e6, p99 / 1e6)
