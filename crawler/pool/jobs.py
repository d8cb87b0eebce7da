"""What the crawler asks of its child processes."""

from collections.abc import Iterable

from msgspec import Struct

from common.source import Source
from crawler.extract.formats import format_of

# What a page keeps of its response. Anything else could hold a cookie or a credential.
KEPT_HEADERS = ("content-type", "content-language", "etag", "last-modified", "x-robots-tag")
# Marks a page that came as a title and plain text, and holds the title, percent-encoded.
TITLE_HEADER = "x-shoal-title"


class Job(Struct, array_like=True):
    url: str
    headers: dict[str, str]
    body: bytes = b""
    path: bytes = b""  # A file to read in place of `body`.
    sitemap: bool = False


class Batch(Struct, array_like=True):
    source: Source
    jobs: list[Job]


def kept_headers(headers: Iterable[tuple[str, str]], names: tuple[str, ...]) -> dict[str, str]:
    """Pick headers by name. Those that repeat are joined, in a way that keeps them apart."""
    kept: dict[str, str] = {}
    for name, value in headers:
        if (name := name.lower()) in names:
            value = " ".join(value[:5000].split())
            repeats = name == "x-robots-tag" and name in kept
            kept[name] = f"{kept[name]}; {value}" if repeats else value
    return kept


def cpu_seconds(job: Job) -> float:
    """Return the processor time that a job may take: many times what an honest one needs."""
    kind = format_of(job.url, job.headers.get("content-type", ""))
    is_quick = not job.sitemap and kind is not None and kind.name in ("html", "txt")
    base, per_megabyte = (3, 1.5) if is_quick else (20, 5)
    return base + per_megabyte * len(job.body) / 1e6
