"""Routes that change nothing. Anyone may call them, unless the cluster requires a sign-in."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from flask import Response, url_for
from msgspec import Meta, Struct

from common.errors import UnavailableError
from common.messages.api import GetHealth, GetRelated, GetStatus, ReadPage, Related, Status, Suggest
from common.page import Page, unpack_fields
from common.tasks import offload
from common.urls import id_text, parse_id
from web.api.operations import blueprint, operation
from web.api.search import QueryText
from web.context import ask, caller, context
from web.metrics import exposition

QUEUE_SECONDS = 10

PageId = Annotated[str, Meta(pattern="^[0-7][0-9a-f]{15}$", description="A hit's `id`.")]


class Ready(Struct):
    ready: bool


class SuggestQuery(Struct):
    q: QueryText = ""


class Suggestions(Struct):
    query: str
    suggestions: list[str]


class PageSection(Struct):
    """It begins at `start` in the page's text, in code points, and runs to the next."""

    title: str
    url: str
    level: int
    start: int


class PageText(Struct):
    id: str
    url: str
    title: str
    text: str
    sections: list[PageSection]
    lang: str
    filetype: str
    fetched_at: int
    stored_copy: str


@operation("GET", "/healthz", admin=False)
def health() -> Ready:
    """Answer 200 once every shard is ready, and 503 until then."""
    found = ask(GetHealth(), timeout=3)
    if found.ready:
        return Ready(True)
    hidden = found.sign_in_required and not caller().signed_in
    raise UnavailableError("Not ready yet." if hidden or not found.problem else found.problem)


@operation("GET", "/api/status", admin=False)
def status() -> Status:
    """Describe the pages, sources, shards and nodes."""
    return ask(GetStatus(caller().signed_in))


@operation("GET", "/api/suggest", admin=False)
def suggest(query: SuggestQuery) -> Suggestions:
    """Complete a query."""
    return Suggestions(query.q, ask(Suggest(query.q, caller().signed_in)))


@operation("GET", "/api/pages/{id}", admin=False)
def page_text(id: PageId) -> PageText:
    """Read a page's text and sections."""
    with open_page(id) as page:
        fields = offload(unpack_fields, page.fields)
    sections = [
        PageSection(
            fields.text[section.start : section.end] or section.label,
            f"{page.url}#{section.anchor}" if section.anchor else page.url,
            section.level,
            section.start,
        )
        for section in fields.sections
    ]
    return PageText(
        id_text(page.id),
        page.url,
        fields.title,
        fields.text,
        sections,
        fields.lang,
        fields.filetype,
        page.fetched_at,
        url_for("stored.show", id=id_text(page.id), _external=True),
    )


@operation("GET", "/api/pages/{id}/related", admin=False)
def related(id: PageId) -> Related:
    """Give a page's keywords, some pages that link to it, and similar pages."""
    return ask(GetRelated(parse_id(id), caller().signed_in))


@blueprint.get("/metrics")
def metrics() -> Response:
    try:
        cluster = status()
    except UnavailableError:
        cluster = None
    text = exposition(context().figures, cluster)
    return Response(text, content_type="text/plain; version=0.0.4; charset=utf-8")


@contextmanager
def open_page(id: str) -> Iterator[Page]:
    turns = context().open_pages
    if not turns.acquire(timeout=QUEUE_SECONDS):
        raise UnavailableError("Too many stored pages are being opened. Try again.")
    try:
        yield context().bulk_link.call(ReadPage(parse_id(id), caller().signed_in))
    finally:
        turns.release()
