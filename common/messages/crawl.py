"""What crawlers ask of the master, and what became of each URL."""

from typing import Literal

from msgspec import Struct

from common.messages import Request
from common.page import Id, Page
from common.source import Source

# What an outcome does to the page that Shoal holds for its URL:
#   store   the outcome carries the page
#   keep    nothing changes
#   retry   nothing changes, and the URL is tried again soon
#   remove  a clear signal: the page goes when the round ends
#   retire  the page goes once the redirect's target is indexed
Effect = Literal["store", "keep", "retry", "remove", "retire"]

# Reasons are stored, so their names stay.
REASONS: dict[str, tuple[Effect, str]] = {
    "queued": ("keep", "It waits to be fetched."),
    "indexed": ("store", "It is indexed."),
    "unchanged": ("keep", "It has not changed since the last visit."),
    "sitemap": ("keep", "It is a sitemap, read for its URLs."),
    "no-sitemap": ("keep", "The site has no sitemap here."),
    "moved": ("retire", "It redirects permanently."),
    "redirect": ("keep", "It redirects for now."),
    "not-found": ("remove", "The server says that it does not exist."),
    "deleted": ("remove", "The file is no longer in the folder."),
    "noindex": ("remove", "The page asks not to be indexed."),
    "robots": ("remove", "robots.txt forbids it."),
    "excluded": ("remove", "The source's include and exclude patterns leave it out."),
    "removed": ("remove", "The operator removed it."),
    "out-of-scope": ("keep", "It lies outside the source's scope."),
    "nofollow": ("keep", "Only nofollow links lead to it."),
    "noscript": ("keep", "Only browsers without JavaScript are sent to it."),
    "sign-out": ("keep", "Fetching it could end the crawler's session."),
    "too-deep": ("keep", "It lies past the source's depth limit."),
    "page-limit": ("keep", "The source has reached its page limit."),
    "trap": ("keep", "It looks like part of an endless series of pages."),
    "address": ("keep", "It resolves to an address that this source may not reach."),
    "sign-in": ("keep", "The site asks for a sign-in: credentials are missing or have expired."),
    "http-error": ("keep", "The server refused it."),
    "tls": ("keep", "The server's certificate was not accepted."),
    "unsupported": ("keep", "Shoal does not read this type of file."),
    "too-large": ("keep", "It is over the size limit."),
    "too-slow": ("keep", "The server took too long to send it."),
    "unreadable": ("keep", "Its content could not be read."),
    "needs-javascript": ("keep", "It needs JavaScript to show any text. Seed it with --render."),
    "robots-unavailable": ("retry", "robots.txt could not be read, which forbids the site."),
    "server-error": ("retry", "The server failed, or asked us to slow down."),
    "crawler-error": ("retry", "The crawler failed at it. The crawler's log has the cause."),
    "unreachable": ("retry", "The server could not be reached."),
}


class Task(Struct, array_like=True):
    url: str
    sitemap: bool = False
    seed: bool = False  # The seed, or a step in its redirects: its outcome names the sitemaps.
    etag: str = ""
    modified: str = ""


class Lease(Struct, array_like=True):
    """URLs of one origin. No other lease on a throttled host is out at the same time."""

    id: int
    source: Source
    tasks: list[Task]
    delay: float  # Seconds from the start of one request to the next; 0 for no throttle.


class Outcome(Struct, array_like=True):
    url: str
    reason: str  # A key of REASONS.
    detail: str = ""
    status: int = 0
    page: Page | None = None
    etag: str = ""
    modified: str = ""
    # Where a redirect leads. The master applies the scope, which a seed's redirect widens.
    target: str = ""
    links: list[str] = []  # To follow: normalised, in scope, and not yet given in this report.
    sitemaps: list[str] = []
    refused: list[tuple[str, str]] = []  # URL and reason, for links that `why` should know of.
    # For finding traps: hashes of the text, and of its words without numbers and dates.
    text_hash: Id = 0
    gist: Id = 0


class TakeLease(Request[Lease | None]):
    """Waits up to a second for work."""


class Report(Request[bool]):
    """Hand outcomes over. The reply comes once they are in SQL, and is False if the lease is void.

    After `UnavailableError`, send the same report again. Tasks that have no outcome when the
    last report arrives go back to the queue.
    """

    lease: int
    outcomes: list[Outcome]
    last: bool = True
    crawl_delay: float = 0.0  # What the host's robots.txt asks for.
    retry_after: float = 0.0  # Seconds for which the host asked to be left alone.
    failed: bool = False  # The crawler broke down, at one of the tasks that have no outcome.
