"""robots.txt, as RFC 9309 has it."""

import time
from dataclasses import dataclass, field

from protego import Protego

from common.urls import normalise, origin_of
from crawler.agent import TOKEN
from crawler.fetch.client import Client, validators
from crawler.fetch.failures import FetchError

MAX_ROBOTS_BYTES = 512 << 10
MAX_CRAWL_DELAY = 60.0
_MAX_AGE_SECONDS = 24 * 3600


class Robots:
    def __init__(self, body: bytes, token: str = TOKEN) -> None:
        if len(body) > MAX_ROBOTS_BYTES:
            # Half of a rule could say something that the whole one does not.
            body = body[:MAX_ROBOTS_BYTES].rpartition(b"\n")[0]
        # Editors and servers have been seen to leave part of a BOM.
        text = body.lstrip(b"\xef\xbb\xbf").decode(errors="replace")
        self._rules, self._token = Protego.parse(text), token
        delay = self._rules.crawl_delay(token) or 0.0
        self.crawl_delay = min(delay, MAX_CRAWL_DELAY) if delay > 0 else 0.0

    def allows(self, url: str) -> bool:
        return self._rules.can_fetch(url, self._token)

    def sitemaps(self, base: str) -> list[str]:
        return [url for text in self._rules.sitemaps if (url := normalise(text, base))]


@dataclass
class Copy:
    """What a crawler knows of one origin's robots.txt, for one source."""

    robots: Robots = field(default_factory=lambda: Robots(b""))
    round: int = 0
    read_at: float = 0.0
    validators: dict[str, str] = field(default_factory=dict)

    def is_fresh(self, client: Client) -> bool:
        age = time.monotonic() - self.read_at
        return self.round == client.source.round and age < _MAX_AGE_SECONDS

    def refresh(self, client: Client, url: str) -> None:
        """Read the file that governs `url`. A FetchError means that nothing may be fetched."""
        address = origin_of(url) + "/robots.txt"
        client.vet(url)
        try:
            with client.follow(address, self.validators) as response:
                status, headers = response.status, response.headers
                if status >= 500 or status == 429:
                    detail = f"robots.txt answered {status}."
                    raise FetchError("robots-unavailable", detail, status, response.pause())
                if status != 304:
                    found = 200 <= status < 300
                    self.robots = Robots(response.read(MAX_ROBOTS_BYTES) if found else b"")
                    given = headers if found and response.url == address else {}
                    self.validators = validators(given.get("etag"), given.get("last-modified"))
        except FetchError as error:
            if error.reason in ("too-slow", "unreadable"):
                raise FetchError("robots-unavailable", error.detail) from error
            if error.reason != "address":
                raise
            # It redirects out of our reach, as to a sign-in host. That counts as having none.
            self.robots, self.validators = Robots(b""), {}
        self.round, self.read_at = client.source.round, time.monotonic()
