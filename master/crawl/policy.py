"""What an outcome does to a URL's row, and when removals need the operator's word."""

from msgspec.structs import replace

from common.messages.crawl import REASONS, Outcome
from common.source import Source
from common.urls import url_id
from master.crawl.ledger import Row, State, Tally

MAX_TRIES = 4
LARGE_SOURCE_PAGES = 20
_SUSPECT_REMOVALS = 10
_RETRY_LATER_SECONDS = 600
_INTERVAL_RANGE = 8  # A page's interval stays within this factor of its source's.
_MAX_TEXT = 500
# A 304 proves that these still hold. Not so a failure, which may have been ours or the session's.
_FROM_CONTENT = {"indexed", "sitemap", "noindex", "excluded", "moved", "needs-javascript"}
_FROM_CONTENT |= {"unsupported", "too-large"}


def after(row: Row, outcome: Outcome, source: Source, now: int, *, fetched: bool) -> Row:
    """Return the row as this outcome leaves it. A URL that we refused was not `fetched`."""
    unchanged = outcome.reason == "unchanged"
    reason = (row.validated or row.reason) if unchanged else outcome.reason
    effect = REASONS[reason][0]
    new = replace(
        row, reason=reason, round=source.round, tries=0, detail=outcome.detail[:_MAX_TEXT]
    )
    new.state = State.DOOMED if effect in ("remove", "retire") else State.DONE
    if fetched:
        new.fetched_at, new.status = now, outcome.status
    if effect == "retry":
        if fetched and row.tries + 1 < MAX_TRIES:
            new.state, new.tries = State.QUEUED, row.tries + 1
    elif not unchanged and (fetched or effect == "remove"):
        new.target_url = outcome.target
        new.target = url_id(outcome.target) if outcome.target else 0
        if reason in _FROM_CONTENT and len(outcome.etag + outcome.modified) < _MAX_TEXT:
            new.etag, new.modified, new.validated = outcome.etag, outcome.modified, reason
        elif effect != "keep":
            new.etag = new.modified = new.validated = ""
    if outcome.page:
        new.held, new.digest = 1, outcome.page.digest
    _schedule(new, row, source, now, failed=effect == "retry", fetched=fetched)
    return new


def _schedule(new: Row, old: Row, source: Source, now: int, *, failed: bool, fetched: bool) -> None:
    base = max(1, round(source.rules.recrawl_hours * 3600))
    if source.kind != "site" or not source.rules.recrawl_hours or not (fetched or failed):
        new.next_at = 0
    elif failed:
        # Soon at first, and ever more rarely while the failure lasts.
        new.failing_since = old.failing_since or now
        new.next_at = now + min(base, max(_RETRY_LATER_SECONDS, now - new.failing_since))
    else:
        new.failing_since = 0
        factor = 0.5 if new.digest != old.digest else 1.5
        interval = round(old.interval * factor) if old.interval else base
        new.interval = max(base // _INTERVAL_RANGE or 1, min(interval, base * _INTERVAL_RANGE))
        new.next_at = now + new.interval


def needs_whole_round(doubtful: int, fetched: int) -> bool:
    """Do the removals among the pages that were due call for a look at all the others?"""
    return doubtful >= _SUSPECT_REMOVALS or 2 * doubtful > fetched


def needs_confirmation(doubtful: int, tally: Tally, pages: int) -> bool:
    # An empty folder is as often one that is not mounted.
    emptied = tally[State.DOOMED, 1, "deleted"] == pages > 0
    return emptied or (pages >= LARGE_SOURCE_PAGES and 2 * doubtful > pages)
