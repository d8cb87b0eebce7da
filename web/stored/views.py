"""The routes of the stored copy."""

from contextlib import suppress
from urllib.parse import quote

from flask import Blueprint, Response, make_response, render_template, request
from markupsafe import Markup

from common.errors import UnavailableError
from common.messages.api import MAX_QUERY_CHARS, MarkText
from common.page import inflate
from common.tasks import offload
from web.api.reading import open_page, related
from web.context import context
from web.pages.display import crumbs

MAX_MARKS = 5000
_POLICY = (
    "default-src 'none'; style-src 'self'; img-src 'self' data:; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'; "
    "sandbox allow-same-origin allow-forms allow-downloads allow-popups "
    "allow-popups-to-escape-sandbox"
)

blueprint = Blueprint("stored", __name__, url_prefix="/copy")


@blueprint.get("/<id>")
def show(id: str) -> Response:
    query = request.args.get("q", "")[:MAX_QUERY_CHARS]
    with open_page(id) as page:
        copy = context().renderer.render(page)
    marks, around = [], None
    with suppress(UnavailableError):  # The page itself is worth showing without these.
        if query:
            (marks,) = context().bulk_link.call(MarkText(query, [copy.text]))
        around = related(id)
    response = make_response(
        render_template(
            "copy.html",
            id=id,
            page=page,
            copy=copy,
            content=Markup(copy.marked(marks[:MAX_MARKS])),
            matches=len(marks),
            query=query,
            related=around,
        )
    )
    response.headers["Content-Security-Policy"] = _POLICY
    return response


@blueprint.get("/<id>/original")
def original(id: str) -> Response:
    """The bytes as they were crawled, to save. A browser never shows them as this site's."""
    with open_page(id) as page:
        body = offload(inflate, page.body)
    name = quote(crumbs(page.url.partition("?")[0])[-1], safe="")
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{name}",
        "Content-Security-Policy": "default-src 'none'; sandbox allow-downloads",
    }
    return Response(body, mimetype="application/octet-stream", headers=headers)
