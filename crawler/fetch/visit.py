"""One request, and what its reply means."""

from collections.abc import Callable
from functools import partial

from common.messages.crawl import Outcome, Task
from common.page import MAX_BODY_BYTES
from common.source import Source
from crawler.extract.formats import format_of
from crawler.extract.sitemaps import MAX_SITEMAP_BYTES
from crawler.fetch.client import REDIRECTS, Client, Response, validators
from crawler.fetch.failures import FetchError
from crawler.pool.jobs import KEPT_HEADERS, Job, kept_headers
from crawler.signals import leads_to_sign_in


def visit(
    client: Client, task: Task, may_fetch: Callable[[str], bool], when_large: Callable[[], object]
) -> Outcome | Job:
    """Fetch a URL. Return its body as a job if it has one to read. Raises FetchError."""
    # A script's data can change while the page that holds the script does not.
    is_rendered = client.source.rules.render and not task.sitemap
    conditions = {} if is_rendered else validators(task.etag, task.modified)
    request = partial(client.follow, may_fetch=may_fetch) if task.sitemap else client.get
    with request(task.url, conditions) as response:
        status = response.status
        if status == 304 and conditions:
            return Outcome(task.url, "unchanged", "", 304, etag=task.etag, modified=task.modified)
        if status in (408, 425, 429) or status >= 500:
            raise FetchError("server-error", f"It answered {status}.", status, response.pause())
        if status not in (200, 203):
            if task.sitemap:
                return Outcome(task.url, "no-sitemap", status=status)
            return _without_page(client.source, response)

        headers = kept_headers(response.headers.items(), KEPT_HEADERS)
        content_type = headers.get("content-type", "")
        if not task.sitemap and format_of(task.url, content_type) is None:
            detail = f"Its type is {content_type[:100]}."
            return answered(Outcome(task.url, "unsupported", detail), headers)
        limit = MAX_SITEMAP_BYTES if task.sitemap else MAX_BODY_BYTES
        declared = response.headers.get("content-length", "")
        if not (declared.isdecimal() and float(declared) > limit):
            body = response.read(limit, when_large)
            if not (body or task.sitemap):  # A broken server's answer, which must replace no page.
                return Outcome(task.url, "unreadable", "It is empty.", status)
            if len(body) <= limit:
                return Job(task.url, headers, body, sitemap=task.sitemap)
        return answered(Outcome(task.url, "too-large", f"It is over {limit >> 20} MiB."), headers)


def answered(outcome: Outcome, headers: dict[str, str]) -> Outcome:
    """Add to the outcome of a body what the next visit needs to ask whether it has changed."""
    outcome.status = 200
    outcome.etag, outcome.modified = headers.get("etag", ""), headers.get("last-modified", "")
    return outcome


def _without_page(source: Source, response: Response) -> Outcome:
    url, status = response.url, response.status
    if status in (404, 410):
        return Outcome(url, "not-found", status=status)
    if status == 401:
        return Outcome(url, "sign-in", status=status)
    if status not in REDIRECTS:
        who = "The proxy" if status == 407 else "It"
        return Outcome(url, "http-error", f"{who} answered {status}.", status)
    target = response.location()
    if target is None or target == url:
        where = "itself" if target else "no web address"
        return Outcome(url, "http-error", f"It redirects to {where}.", status)
    is_permanent = status in (301, 308)
    if leads_to_sign_in(url, target, is_permanent, bool(source.sealed)):
        return Outcome(url, "sign-in", f"It redirects to {target.partition('?')[0]}.", status)
    return Outcome(url, "moved" if is_permanent else "redirect", status=status, target=target)
