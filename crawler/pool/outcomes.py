"""From a document's bytes to its outcome: the page to store, and the links to follow."""

import re
import string
import struct
import time
from functools import lru_cache
from itertools import islice
from urllib.parse import unquote

from xxhash import xxh3_64_intdigest
from zlib_ng import zlib_ng

from common.codec import pack
from common.messages.crawl import Outcome
from common.page import MAX_PART_BYTES, Links, Page, pack_fields, pack_links
from common.scope import Scope
from common.source import Source
from common.urls import url_id
from crawler.extract import extract, file_name
from crawler.extract.document import Document
from crawler.extract.formats import is_media
from crawler.extract.plain import read_record
from crawler.extract.sitemaps import MAX_ENTRIES, MAX_SITEMAP_BYTES, read_sitemap
from crawler.pool.jobs import TITLE_HEADER, Job
from crawler.signals import SIGN_OUT_TEXT, http_date, leads_to_sign_in, robots_directives

MAX_LINKS = 50_000
_SIGN_IN_CHARS = 1000  # A page with a password field and more text than this has content too.
_CALENDAR_BYTES = 3000
_NOT_WORDS = (string.digits + string.punctuation + string.whitespace).encode()
_TO_SPACES = bytes.maketrans(_NOT_WORDS, b" " * len(_NOT_WORDS))
_DATE_WORDS = frozenset(
    spelling.encode()
    for word in re.findall(
        r"\w+",
        "january february march april may june july august september october november december "
        "monday tuesday wednesday thursday friday saturday sunday st nd rd th",
    )
    for spelling in (word, word[:3])
)


class Judge:
    """Applies one source's rules."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._scope = Scope(source)
        self._refusal = lru_cache(maxsize=20_000)(self._find_refusal)

    def outcome(self, job: Job) -> Outcome:
        if job.sitemap:
            return self._sitemap(job)
        if TITLE_HEADER in job.headers:
            title = unquote(job.headers[TITLE_HEADER]) or file_name(job.url)
            document = read_record(title, job.body.decode(errors="replace"), job.url)
        else:
            document = extract(job.body, job.url, job.headers.get("content-type", ""))
        directives = robots_directives(job.headers.get("x-robots-tag", ""), document.robots)
        if "nofollow" in directives:
            document.shunned |= dict.fromkeys((url for url, _ in document.links), "nofollow")
            document.links, document.related = [], []
        links = [link for link in dict.fromkeys(document.links) if link[0] != job.url]

        outcome = Outcome(job.url, self._reason(job.url, document, directives))
        if len(links) > MAX_LINKS:
            outcome.detail = f"Only the first {MAX_LINKS:,} of its {len(links):,} links were taken."
            del links[MAX_LINKS:]
        if outcome.reason == "moved":
            outcome.target, outcome.detail = document.refresh, "By a meta refresh."
        elif self.source.kind == "site" and outcome.reason != "sign-in":
            related = [(url, "") for url in document.related[:MAX_LINKS]]
            self._sort_links(outcome, links + related, document.shunned)
        if outcome.reason == "indexed":
            outcome.page = self._page(job, document, links)
        elif outcome.reason == "needs-javascript" and self.source.rules.render:
            outcome.reason, outcome.detail = "unreadable", "It shows no text, even in a browser."
        elif outcome.reason == "noindex" and _is_sign_in_form(document):
            outcome.detail = "It is a sign-in form. Seed the site with --cookie or --auth."
        if self.source.kind == "site":
            text = document.fields.text.encode()
            outcome.text_hash, outcome.gist = _hash(text), _gist(text)
        return outcome

    def _reason(self, url: str, document: Document, directives: set[str]) -> str:
        if _is_sign_in_form(document) and self.source.sealed:
            return "sign-in"  # Before noindex, which such forms carry, and which would delete.
        if document.refresh:
            is_sent_away = self.source.kind == "site" and leads_to_sign_in(
                url, document.refresh, True, bool(self.source.sealed)
            )
            return "sign-in" if is_sent_away else "moved"
        if "noindex" in directives:
            return "noindex"
        if not self._scope.patterns.admit(url):
            return "excluded"
        return "needs-javascript" if document.needs_script else "indexed"

    def _find_refusal(self, url: str) -> str | None:
        return self._scope.refusal(url) or ("unsupported" if is_media(url) else None)

    def _sort_links(
        self, out: Outcome, links: list[tuple[str, str]], shunned: dict[str, str]
    ) -> None:
        reasons = {url: self._refusal(url) for url, _ in links}
        if self.source.sealed:
            for url, text in links:
                if SIGN_OUT_TEXT.fullmatch(text):
                    reasons[url] = reasons[url] or "sign-out"
        for url, reason in islice(shunned.items(), MAX_LINKS):
            reasons.setdefault(url, self._refusal(url) or reason)
        out.links = [url for url, reason in reasons.items() if reason is None]
        out.refused = [(url, reason) for url, reason in reasons.items() if reason]

    def _sitemap(self, job: Job) -> Outcome:
        pages, sitemaps, is_cut = read_sitemap(job.body, job.url)
        if not pages and not sitemaps:
            return Outcome(job.url, "no-sitemap", "It lists no URLs.")
        outcome = Outcome(job.url, "sitemap")
        if is_cut:
            limits = f"{MAX_ENTRIES:,} URLs or {MAX_SITEMAP_BYTES >> 20} MiB"
            outcome.detail = f"It was read only up to the limit of {limits}. Split it."
        outcome.sitemaps = [url for url in sitemaps if self._scope.admits_sitemap(url)]
        self._sort_links(outcome, [(url, "") for url in pages], {})
        return outcome

    def _page(self, job: Job, document: Document, links: list[tuple[str, str]]) -> Page:
        if self.source.kind == "folder":
            # On the web a link to a folder opens its index file, which is its name here.
            links = [
                (url + "index.html" if url[-1] == "/" and not self._refusal(url) else url, text)
                for url, text in links
            ]
            links = [link for link in dict.fromkeys(links) if link[0] != job.url]
        targets = struct.pack(f"<{len(links)}q", *[url_id(url) for url, _ in links])
        packed_links = pack_links(Links(targets, [text for _, text in links]))
        fields = document.fields
        # Only what a search can see goes into the digest: a fresh timestamp or form token
        # is no reason to index a page again.
        content = pack(fields)
        if len(content) > MAX_PART_BYTES - 100:
            raise ValueError(f"Its text is over {MAX_PART_BYTES >> 20} MiB")
        fields.date = fields.date or http_date(job.headers.get("last-modified", ""))
        return Page(
            id=url_id(job.url),
            url=job.url,
            digest=_hash(content + packed_links),
            fetched_at=int(time.time()),
            headers=job.headers,
            length=len(job.body),
            body=zlib_ng.compress(job.body, 6),
            fields=pack_fields(fields),
            links=packed_links,
        )


def _is_sign_in_form(document: Document) -> bool:
    return document.asks_password and len(document.fields.text) < _SIGN_IN_CHARS


def _hash(data: bytes) -> int:
    return xxh3_64_intdigest(data) >> 1


def _gist(text: bytes) -> int:
    """Hash a text without its numbers and, where it is as short as a calendar's, its dates."""
    if len(text) > _CALENDAR_BYTES:
        return _hash(text.translate(None, _NOT_WORDS))
    words = text.lower().translate(_TO_SPACES).split()
    return _hash(b"".join([word for word in words if word not in _DATE_WORDS]))
