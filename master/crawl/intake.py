"""Records outcomes: pages to their shards first, then rows and discoveries in one commit."""

import time
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from common.errors import InvalidError
from common.messages.crawl import REASONS, Outcome
from common.scope import MAX_URL_CHARS
from common.source import MAX_REDIRECTS
from common.tasks import sharing_the_hub
from common.urls import origin_of, url_id
from master.crawl import ledger, policy
from master.crawl.frontier import NO_QUEUE
from master.crawl.ledger import Row, State
from master.crawl.queues import Queues
from master.crawl.sources import Crawl, Record, Sources

_MAX_STORED_URL = 8 * MAX_URL_CHARS


class _Found(NamedTuple):
    """How some URLs were found. Their rows differ only in the URL."""

    like: Row
    urls: Sequence[str]


def check(outcomes: Sequence[Outcome]) -> None:
    for outcome in outcomes:
        page, url = outcome.page, outcome.url
        effect = REASONS[outcome.reason][0] if outcome.reason in REASONS else None
        if effect is None or (effect == "store") != (page is not None):
            raise InvalidError(
                f"The outcome {outcome.reason[:40]!r} is unknown, or lacks its page."
            )
        if not all(reason in REASONS for _, reason in outcome.refused):
            raise InvalidError(f"A link of {url[:200]} is refused for an unknown reason.")
        if page and (page.id, page.url) != (url_id(url), url):
            raise InvalidError(f"The page given for {url[:200]} has another URL or id.")
        if len(outcome.target.encode()) > _MAX_STORED_URL:
            # That is the site's doing, and must not cost the report's other pages.
            outcome.reason, outcome.target = "http-error", ""
            outcome.detail = f"It redirects to a URL of over {_MAX_STORED_URL} bytes."
        if len(url.encode()) > _MAX_STORED_URL:
            raise InvalidError(f"A URL is over {_MAX_STORED_URL} bytes long: {url[:200]}")


class Intake:
    """Callers hold the sources' lock."""

    def __init__(self, sources: Sources, queues: Queues) -> None:
        self._sources, self._queues = sources, queues

    def record_visits(self, crawl: Crawl, outcomes: Sequence[Outcome], *, fetched: bool) -> None:
        """Record what came of queued URLs, and queue what they lead to."""
        source, now = crawl.source, int(time.time())
        with self._queues.changing(crawl):
            by_id = {url_id(outcome.url): outcome for outcome in outcomes}
            before = self._rows(crawl, list(by_id))
            rows, found, record = [], [], crawl.record
            for key, row in sharing_the_hub(before.items()):
                if row.state == State.QUEUED:
                    outcome = by_id[key]
                    rows.append(policy.after(row, outcome, source, now, fetched=fetched))
                    crawl.traps.note(row, outcome)
                    record = _widened(record, outcome, crawl.pages) if outcome.target else record
                    found += _discoveries(crawl, row, outcome)
            self._queues.requeue(crawl, [row for row in rows if row.state == State.QUEUED])
            rows += self._discover(crawl, found, before)
            self._sources.update(
                crawl, rows, before.values(), None if record is crawl.record else record
            )
        crawl.leased -= by_id.keys()
        crawl.fetched += len(by_id) * fetched

    def expect_files(self, crawl: Crawl, outcomes: Sequence[Outcome]) -> None:
        """Give files a row before their pages are stored, so that no page is ever an orphan."""
        self._sources.count(crawl)
        urls = {url_id(outcome.url): outcome.url for outcome in outcomes}
        known = self._rows(crawl, list(urls))
        if new := [Row(key, State.DONE, url=url) for key, url in urls.items() if key not in known]:
            self._sources.update(crawl, new)

    def record_files(self, crawl: Crawl, outcomes: Sequence[Outcome]) -> None:
        self._sources.count(crawl)
        by_id, now = {url_id(outcome.url): outcome for outcome in outcomes}, int(time.time())
        before = self._rows(crawl, list(by_id))
        rows = [
            policy.after(row, by_id[key], crawl.source, now, fetched=True)
            for key, row in before.items()
        ]
        self._sources.update(crawl, rows, before.values())

    def _rows(self, crawl: Crawl, ids: list[int]) -> dict[int, Row]:
        if not ids:
            return {}
        with self._sources.catalog.reading() as sql:
            rows = ledger.find(sql, crawl.source.id, ids)
        return {key: rows[key] for key in ids if key in rows}

    def _discover(self, crawl: Crawl, found: list[_Found], before: dict[int, Row]) -> list[Row]:
        """Return rows for the URLs that are new, adding the rows they replace to `before`."""
        candidates: dict[int, tuple[Row, str]] = {}
        by_origin = defaultdict(list)
        for like, urls in sharing_the_hub(found):
            for url in urls:
                # Remembered apart: one that was turned down can still be found by a good link.
                key = ~url_id(url) if like.turned_down else url_id(url)
                if key not in candidates and len(url) <= _MAX_STORED_URL:
                    candidates[key] = (like, url)
                    by_origin[origin_of(url) if like.state == State.QUEUED else NO_QUEUE].append(
                        key
                    )
        new: dict[int, Row] = {}
        for key in sorted(self._queues.add(crawl, by_origin) if by_origin else ()):
            like, url = candidates[key]
            new[max(key, ~key)] = replace(like, id=max(key, ~key), url=url)
        # The frontier has seen only this round's URLs, so SQL has the last word.
        for key, row in self._rows(crawl, list(new)).items():
            if row.turned_down and not new[key].turned_down and row.reason != "sign-out":
                before[key] = row
            else:
                del new[key]
        return list(new.values())


def _discoveries(crawl: Crawl, row: Row, outcome: Outcome) -> list[_Found]:
    limited = crawl.source.rules.max_depth is not None
    repeats = outcome.gist and outcome.gist == row.parent_gist
    link = Row(
        0,
        # Level by level, or a page could first be met by a long way round, and be too deep.
        State.WAITING if limited else State.QUEUED,
        depth=row.depth + 1,
        parent=row.id,
        parent_gist=outcome.gist,
        streak=row.streak + 1 if repeats else 0,
    )
    found = [_Found(link, outcome.links)]
    if outcome.target:
        onward = Row(0, depth=row.depth, parent=row.id, sitemap=row.sitemap, streak=row.streak + 1)
        found.append(_Found(onward, [outcome.target]))
    if outcome.sitemaps and not limited:  # A sitemap would put every page next to the seed.
        nesting = row.streak + 1 if row.sitemap else 0
        sitemap = Row(0, depth=row.depth, parent=row.id, sitemap=True, streak=nesting)
        found.append(_Found(sitemap, outcome.sitemaps))
    refused = defaultdict(list)
    for url, reason in outcome.refused:
        refused[reason].append(url)
    for reason, urls in refused.items():
        found.append(_Found(replace(link, state=State.DONE, reason=reason, turned_down=True), urls))
    return found


def _widened(record: Record, outcome: Outcome, pages: int) -> Record:
    """Let the scope follow the seed's redirects. It never narrows, or an outage could empty it."""
    source = record.source
    chain = [source.seed, *source.redirects]
    lasting = outcome.reason == "moved" or (outcome.reason == "redirect" and not pages)
    if not lasting or outcome.url not in chain or outcome.target in chain:
        return record
    if len(source.redirects) >= MAX_REDIRECTS:
        return record
    return replace(record, source=replace(source, redirects=[*source.redirects, outcome.target]))
