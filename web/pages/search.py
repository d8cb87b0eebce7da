"""The search page, and what lets browsers and other sites use it."""

from collections.abc import Container
from dataclasses import dataclass
from math import ceil

import msgspec
from flask import (
    Blueprint,
    Response,
    current_app,
    make_response,
    redirect,
    render_template,
    request,
)
from werkzeug.wrappers import Response as AnyResponse

from common.errors import UnavailableError
from common.messages.api import MAX_DEPTH, MAX_QUERY_CHARS, GetHealth, Results, Search, Suggest
from web.api.operations import json_response
from web.context import ask, caller
from web.pages.display import THEMES, local_url
from web.pages.language import LANGUAGES
from web.pages.sign_in import ask_to_sign_in

PAGE_SIZE = 10
LAST_PAGE = MAX_DEPTH // PAGE_SIZE
FILTER_CHOICES = 8

blueprint = Blueprint("search", __name__)


@dataclass(frozen=True)
class Choice:
    value: str
    count: int
    chosen: bool
    query: str  # With this choice switched.


@blueprint.get("/")
@blueprint.get("/results", endpoint="results")
def page() -> AnyResponse:
    """The whole page, or at `/results` only the part that changes as someone types."""
    typed = request.args.get("q", "")
    query = typed[:MAX_QUERY_CHARS]
    number = max(1, min(request.args.get("page", 1, int), LAST_PAGE))
    options = {name: 1 for name in ("typing", "exact") if request.args.get(name)}
    shown: dict[str, object] = {"query": query, "shortened": query != typed}
    try:
        results = _search(query, number, options) if query.strip() else None
        if not (results and results.hits):
            health = ask(GetHealth())
            if health.sign_in_required and not caller().signed_in:
                return ask_to_sign_in()
            shown["empty"] = health.empty and health.ready
    except UnavailableError:
        results, shown["unavailable"] = None, True

    if results:
        last = min(ceil(results.total / PAGE_SIZE), LAST_PAGE)
        first = max(1, min(number - 3, last - 6))
        searched = (results.corrected and results.suggestion) or query
        shown |= {
            "results": results,
            "searched": searched,
            "filters": _filters(searched, results),
            "page": number,
            "pages": range(first, min(first + 6, last) + 1),
            "options": options,
        }
    template = "results.html" if request.endpoint == "search.results" else "search.html"
    response = make_response(render_template(template, **shown))
    response.status_code = 503 if "unavailable" in shown else 200
    if not caller().signed_in:
        # Lets Back restore the page at once. What a sign-in protects is never kept.
        response.headers["Cache-Control"] = "private, no-cache"
    return response


def _search(query: str, number: int, options: Container[str]) -> Results:
    search = Search(
        query,
        signed_in=caller().signed_in,
        limit=PAGE_SIZE,
        offset=(number - 1) * PAGE_SIZE,
        explain=True,
        facets=True,
        typing="typing" in options,
        correct="exact" not in options,
    )
    return msgspec.json.decode(ask(search), type=Results)


def _filters(query: str, results: Results) -> dict[str, list[Choice]]:
    """Offer each facet that can narrow the hits. A filter is only an operator in the query."""
    words = query.split()
    filters = {}
    for name, counts in (results.facets or {}).items():
        others = [word for word in words if not word.lower().startswith(f"{name}:")]
        choices = []
        for value, count in sorted(counts.items(), key=lambda item: -item[1])[:FILTER_CHOICES]:
            chosen = f"{name}:{value}" in words
            # In front, since the last word may be unfinished.
            switched = others if chosen else [f"{name}:{value}", *others]
            if value:
                choices.append(Choice(value, count, chosen, " ".join(switched)))
        if any(choice.chosen for choice in choices) or len(choices) > 1:
            filters[name] = choices
    return filters


@blueprint.get("/prefer")
def prefer() -> AnyResponse:
    """Remember the visitor's language or theme, in the visitor's browser."""
    response = redirect(local_url(request.args.get("next", ""), "/"), 303)
    for name, known in (("language", LANGUAGES), ("theme", (*THEMES, "auto"))):
        if request.args.get(name) in known:
            response.set_cookie(
                f"shoal-{name}", request.args[name], max_age=365 * 24 * 3600, samesite="Lax"
            )
    return response


@blueprint.get("/opensearch.xml")
def opensearch() -> Response:
    description = render_template("opensearch.xml")
    return Response(description, mimetype="application/opensearchdescription+xml")


@blueprint.get("/opensearch/suggest")
def browser_suggestions() -> Response:
    query = request.args.get("q", "")[:MAX_QUERY_CHARS]
    response = json_response([query, ask(Suggest(query, caller().signed_in))])
    response.mimetype = "application/x-suggestions+json"
    return response


@blueprint.get("/widget.js")
def widget() -> Response:
    return current_app.send_static_file("widget.js")
