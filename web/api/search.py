"""`/api/search`, which the gate calls without Flask."""

import re
from typing import Annotated
from wsgiref.types import WSGIEnvironment
from wsgiref.util import application_uri

from msgspec import Meta, Struct

from common.errors import InvalidError
from common.messages.api import MAX_DEPTH, MAX_LIMIT, MAX_QUERY_CHARS, Search
from web.api.operations import blueprint, parse_query
from web.context import CALLER, Context

QueryText = Annotated[str, Meta(max_length=MAX_QUERY_CHARS, description="What the user typed.")]

# Quotes are escaped inside JSON strings, so no page's text can match.
_FILE_HIT = re.compile(rb'\{"id":"([0-9a-f]{16})",(?="url":"file:)')


class SearchQuery(Struct):
    q: QueryText = ""
    limit: Annotated[int, Meta(ge=0, le=MAX_LIMIT)] = 10
    offset: Annotated[
        int, Meta(ge=0, le=MAX_DEPTH, description=f"With `limit`, at most {MAX_DEPTH}.")
    ] = 0
    snippets: bool = True
    explain: Annotated[bool, Meta(description="Give the three parts of each score.")] = False
    facets: Annotated[bool, Meta(description="Count hits by site, type and language.")] = False
    typing: Annotated[bool, Meta(description="The last word may be unfinished.")] = False
    correct: Annotated[bool, Meta(description="With no hits, give the correction's.")] = True
    without: Annotated[
        str, Meta(max_length=200, description="Ranking signals to turn off, parted by commas.")
    ] = ""


# With no view: Flask answers only the other methods, with a preflight reply or 405.
blueprint.add_url_rule("/api/search", "search")


def answer_search(context: Context, environ: WSGIEnvironment) -> bytes:
    query = parse_query(environ["QUERY_STRING"], SearchQuery)
    if query.offset + query.limit > MAX_DEPTH:
        raise InvalidError(f"Only the first {MAX_DEPTH} hits can be paged. Narrow the query.")
    results = context.link.call(
        Search(
            query.q,
            signed_in=environ[CALLER].signed_in,
            limit=query.limit,
            offset=query.offset,
            snippets=query.snippets,
            explain=query.explain,
            facets=query.facets,
            typing=query.typing,
            correct=query.correct,
            without=query.without.split(",") if query.without else [],
        )
    )
    if b'"url":"file:' not in results:
        return results
    # A browser cannot open a `file:` URL from a web page.
    copies = application_uri(environ).rstrip("/").encode() + b"/copy/"
    return _FILE_HIT.sub(lambda hit: b'%s"stored_copy":"%s%s",' % (hit[0], copies, hit[1]), results)
