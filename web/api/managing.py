"""Routes for the administrator. The admin pages call the same functions."""

from typing import Annotated

from flask import Response, request
from msgspec import Meta, Struct

from common.codec import pack, unpack
from common.errors import NotFoundError
from common.messages import api
from common.messages.api import QueryLog, SourceStatus, Story, Tuning, Visit
from common.messages.transfer import TRANSFERS
from web.api.operations import blueprint, operation, read_body
from web.context import ask, context, require_admin

MAX_TRANSFER_BYTES = 128 << 20
# Changes wait for SQL, and for any move or backup that holds writes.
WRITE_SECONDS = 60
TRANSFER_SECONDS = 120

Address = Annotated[str, Meta(min_length=1, max_length=8192)]


class Pausing(Struct, forbid_unknown_fields=True):
    source: Annotated[Address | int, Meta(description="A source's seed or id.")]
    paused: bool = True


class Recrawling(Struct, forbid_unknown_fields=True):
    source: Annotated[str | int, Meta(description="A seed or id. By default, every site.")] = ""
    confirm: Annotated[bool, Meta(description="Let held removals go ahead instead.")] = False


class Sources(Struct):
    sources: list[SourceStatus]


class Removing(Struct, forbid_unknown_fields=True):
    target: Annotated[Address | int, Meta(description="A source's seed or id, or a page's URL.")]


class Removed(Struct):
    removed: str


class WhyQuery(Struct):
    url: Address


class VisitsQuery(Struct):
    source: Address
    reason: Address


class Visits(Struct):
    visits: list[Visit]


class Shard(Struct):
    name: str


class SignIn(Struct, forbid_unknown_fields=True):
    required: bool


@operation("POST", "/api/pause", admin=True)
def pause(body: Pausing) -> Pausing:
    """Pause a source's crawl, or let it go on."""
    ask(api.Pause(str(body.source), body.paused), WRITE_SECONDS)
    return body


@operation("POST", "/api/recrawl", admin=True)
def recrawl(body: Recrawling) -> Sources:
    """Visit a site's pages again."""
    return Sources(ask(api.Recrawl(str(body.source), body.confirm), WRITE_SECONDS))


@operation("POST", "/api/remove", admin=True)
def remove(body: Removing) -> Removed:
    """Remove a source with its pages, or one page."""
    return Removed(ask(api.Remove(str(body.target)), WRITE_SECONDS))


@operation("GET", "/api/why", admin=True)
def why(query: WhyQuery) -> Story:
    """Tell what became of a URL, and why."""
    return ask(api.Why(query.url))


@operation("GET", "/api/visits", admin=True)
def visits(query: VisitsQuery) -> Visits:
    """List the first hundred URLs of a source that ended for one reason."""
    return Visits(ask(api.ListVisits(query.source, query.reason)))


@operation("POST", "/api/shards", admin=True)
def add_shard() -> Shard:
    """Add a shard, and start to move its share of the pages to it."""
    return Shard(ask(api.AddShard(), WRITE_SECONDS))


@operation("POST", "/api/shards/{name}/drain", admin=True)
def drain_shard(name: Address) -> Shard:
    """Start to move a shard's pages to the others, and then retire it."""
    ask(api.DrainShard(name), WRITE_SECONDS)
    return Shard(name)


@operation("PUT", "/api/sign-in", admin=True)
def require_sign_in(body: SignIn) -> SignIn:
    """Require a sign-in for everything that reveals content, or lift that."""
    ask(api.RequireSignIn(body.required), WRITE_SECONDS)
    return body


@operation("GET", "/api/tuning", admin=True)
def get_tuning() -> Tuning:
    """Read the synonyms, pins and user dictionary."""
    return ask(api.GetTuning())


@operation("PUT", "/api/tuning", admin=True)
def set_tuning(body: Tuning) -> Tuning:
    """Replace the synonyms, pins and user dictionary. They apply at once."""
    ask(api.SetTuning(body), WRITE_SECONDS)
    return body


@operation("GET", "/api/queries", admin=True)
def queries() -> QueryLog:
    """List the commonest queries, and those that found nothing."""
    return ask(api.GetQueryLog())


@blueprint.post("/api/transfer/<name>")
def transfer(name: str) -> Response:
    """The command line's bulk channel. It speaks msgpack, and is no part of the public API."""
    require_admin()
    if name not in TRANSFERS:
        raise NotFoundError("There is no such transfer. Use a `shoal` of this cluster's version.")
    request.max_content_length = MAX_TRANSFER_BYTES
    message = unpack(read_body(), TRANSFERS[name])
    reply = context().bulk_link.call(message, TRANSFER_SECONDS)
    return Response(pack(reply), mimetype="application/msgpack")
