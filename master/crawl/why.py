"""The story of a URL, and of a seed that gives no pages."""

from collections.abc import Iterable

from common.errors import InvalidError
from common.messages.api import Story, Visit
from common.messages.crawl import REASONS
from common.sql.base import Connection
from common.urls import id_text, normalise, url_id
from master.crawl import ledger
from master.crawl.ledger import Row, State
from master.crawl.sources import Crawl

_LISTED = 100


def story(sql: Connection, crawls: Iterable[Crawl], text: str) -> Story:
    url = normalise(text.strip()) or normalise("https://" + text.strip())
    if url is None:
        raise InvalidError("That is not a URL. Write it in full, as https://example.com/page.")
    key, visits = url_id(url), []
    for crawl in crawls:
        if row := ledger.find(sql, crawl.source.id, [key]).get(key):
            visits.append(_visit(sql, crawl, row))
        elif (reason := crawl.scope.refusal(url)) and reason != "out-of-scope":
            visits.append(Visit(url, crawl.source.seed, reason, REASONS[reason][1], False))
        elif reason is None and crawl.source.kind != "import":
            visits.append(Visit(url, crawl.source.seed, "not-seen", _not_seen(crawl), False))
    visits.sort(key=lambda visit: (not visit.indexed, visit.reason in ("out-of-scope", "not-seen")))
    if not visits:
        return Story(url, id_text(key), False, "It lies outside every source's scope. Seed it.", [])
    return Story(url, id_text(key), visits[0].indexed, visits[0].explanation, visits)


def visits(sql: Connection, crawl: Crawl, reason: str) -> list[Visit]:
    rows = ledger.batch(sql, crawl.source.id, where="reason = ?", params=(reason.encode(),))
    return sorted((_visit(sql, crawl, row) for row in rows[:_LISTED]), key=lambda v: v.url)


def problem_of(sql: Connection, crawl: Crawl) -> str:
    """Say what needs the operator, now that a round has ended."""
    source, outcomes = crawl.source, crawl.status().outcomes
    if crawl.held_back:
        return (
            f"{crawl.held_back} of its {crawl.pages} pages would go. They "
            "stay until you confirm it with `shoal recrawl --confirm`, or they come back."
        )
    if source.kind == "site":
        seeds = ledger.find(sql, source.id, [url_id(source.seed)]).values()
        row = ledger.redirect_ends(sql, source.id, seeds).get(url_id(source.seed))
        failing = row and REASONS[row.reason][0] in ("retry", "keep") and row.reason != "sitemap"
        if row and (failing or not crawl.pages):
            return f"{row.url}: {_explanation(crawl, row)}"
    if source.sealed and outcomes.get("sign-in"):
        return f"{outcomes['sign-in']} of its URLs: {REASONS['sign-in'][1]}"
    if not crawl.pages:
        return f"No pages. {REASONS[next(iter(outcomes))][1]}" if outcomes else "It has no files."
    return ""


def _visit(sql: Connection, crawl: Crawl, row: Row) -> Visit:
    parent = ledger.find(sql, crawl.source.id, [row.parent]).get(row.parent)
    return Visit(
        url=row.url,
        source=crawl.source.seed,
        reason=row.reason,
        explanation=_explanation(crawl, row),
        indexed=bool(row.held),
        status=row.status,
        depth=row.depth,
        linked_from=parent.url if parent else "",
        redirects_to=row.target_url,
        fetched_at=row.fetched_at,
        next_visit_at=row.next_at,
    )


def _explanation(crawl: Crawl, row: Row) -> str:
    parts = [REASONS[row.reason][1], row.detail]
    if row.status >= 400 and str(row.status) not in row.detail:
        parts.append(f"The status was {row.status}.")
    if row.held and row.state == State.DOOMED:
        when = "you confirm the removals" if crawl.held_back else "this round ends"
        parts.append(f"Its page goes when {when}.")
    elif row.held and row.reason != "indexed":
        parts.append("The page from an earlier visit stays.")
    return " ".join(filter(None, parts))


def _not_seen(crawl: Crawl) -> str:
    if crawl.source.kind == "folder":
        return "The folder had no such file when it was read. Hidden files are left out."
    if crawl.busy:
        return "Nothing that has been crawled so far links to it."
    return "It is in scope, but no crawled page or sitemap links to it. Seed it."
