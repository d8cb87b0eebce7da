"""Adding a site, with its rules and its credentials."""

from typing import Annotated

from msgspec import Meta

from common.errors import InvalidError
from common.messages.api import AddSite, SourceStatus
from common.secret import seal
from common.seeds import resolve_seed
from common.source import Rules, Secrets
from web.api.managing import WRITE_SECONDS, Address
from web.api.operations import operation
from web.context import ask, context

# These go into requests, where a line break would start another header.
Line = Annotated[str, Meta(max_length=8192, pattern=r"^[^\x00-\x08\x0a-\x1f\x7f]*$(?!\n)")]
HeaderName = Annotated[str, Meta(max_length=200, pattern=r"^[!#$%&'*+.^_`|~0-9A-Za-z-]+$(?!\n)")]


class NewSource(Rules, kw_only=True):
    """A site to crawl. `auth`, `headers` and `cookies` go only to the seed's origin."""

    url: Address
    auth: Annotated[Line, Meta(description="user:password, for Basic authentication.")] = ""
    headers: Annotated[dict[HeaderName, Line], Meta(max_length=50)] = {}
    cookies: Annotated[Line, Meta(description="As in a Cookie header.")] = ""
    proxy: Annotated[Line, Meta(description="An HTTP proxy's URL.")] = ""


@operation("POST", "/api/sources", admin=True)
def add_source(body: NewSource) -> SourceStatus:
    """Crawl a site. A seed that is already a source takes the new rules and is crawled again."""
    if body.url.strip().lower().startswith(("/", "./", "../", "~", "file:")):
        raise InvalidError(
            "A server reads no folder on a client's word. "
            "Run `shoal seed FOLDER` on the machine that has it."
        )
    if body.base_url:
        raise InvalidError("`base_url` is for folders. Leave it out for a site.")
    if body.auth and ":" not in body.auth:
        raise InvalidError("Write `auth` as user:password.")
    seed = resolve_seed(body.url, proxied=bool(body.proxy))
    secrets = Secrets(body.auth or seed.auth, body.headers, body.cookies, body.proxy)
    message = AddSite(
        seed.url,
        seed.reach,
        Rules(**{name: getattr(body, name) for name in Rules.__struct_fields__}),
        seal(context().settings.secret, secrets),
        credentials=bool(secrets.auth or secrets.headers or secrets.cookies or "@" in body.proxy),
    )
    return ask(message, WRITE_SECONDS)
