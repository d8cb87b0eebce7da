"""The limits that docs/crawling.md states, from just under and just over, on a real cluster."""

import gzip
import itertools
import random

import pytest

from tests.support.site import Reply, Site, page

MIB = 1 << 20
GZIP = {"Content-Encoding": "gzip"}


def padded(size, word):
    """A page whose only word comes last, so that it is found only if all of it was read."""
    ending = f"--><p>{word}".encode()
    return b"<!--".ljust(size - len(ending)) + ending


def robots(size):
    rules = b"\nDisallow: /within\n"
    return b"User-agent: *\n#".ljust(size - len(rules), b"-") + rules + b"Disallow: /beyond\n"


@pytest.fixture(scope="module")
def crawled(start_cluster):
    cluster = start_cluster()
    noise = random.Random(1).randbytes(100_000).hex()
    with Site() as site:
        routes = {
            "/full": padded(32 * MIB, "plain"),
            "/full-gzip": Reply(gzip.compress(padded(32 * MIB, "packed"), 1), headers=GZIP),
            "/usual-gzip": Reply(gzip.compress(f"<!--{noise}--><p>usual".encode()), headers=GZIP),
            "/over": padded(32 * MIB + 1, "over"),
            "/over-gzip": Reply(gzip.compress(padded(32 * MIB + 1, "over"), 1), headers=GZIP),
            "/over-unstated": Reply(itertools.repeat(b" " * MIB, 100)),
        }
        for size in (2000, 2001):
            routes["/" + "a" * (size - len(site.url))] = page(f"Length {size}")
        for count in (40, 41):
            routes["".join(f"/s{step}" for step in range(count))] = page(f"Segments {count}")
        routes |= {"/within": page("Within"), "/beyond": page("Beyond")}
        site.routes = routes | {
            "/": page("Home", "", list(routes)),
            "/robots.txt": robots(MIB // 2),
        }
        cluster.cli("seed", site.url, "--wait")

    def reason(path):
        return cluster.get("/api/why", url=site.origin + path).json()["visits"][0]["reason"]

    return cluster, site, reason


@pytest.mark.parametrize("word", ["plain", "packed", "usual"])
def test_a_document_within_the_size_limit_is_read_to_its_end(crawled, word):
    cluster, _, _ = crawled
    assert cluster.search(word, correct=0)["total"] == 1


@pytest.mark.parametrize("path", ["/over", "/over-gzip", "/over-unstated"])
def test_a_larger_document_is_refused_however_it_is_sent(crawled, path):
    _, _, reason = crawled
    assert reason(path) == "too-large"


def test_a_url_may_have_2000_characters_and_40_segments(crawled):
    _, site, reason = crawled
    paths = [path for path in site.routes if path.startswith(("/aaa", "/s0"))]
    assert list(map(reason, paths)) == ["indexed", "trap", "indexed", "trap"]


def test_robots_txt_counts_up_to_512_kib(crawled):
    _, _, reason = crawled
    assert [reason("/within"), reason("/beyond")] == ["robots", "indexed"]
