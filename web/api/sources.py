"""Adding a site, with its rules and its credentials."""

from typing import Annotated

from msgspec import Meta
from msgspec.structs import asdict, replace

from common.errors import InvalidError
from common.messages.api import AddSite, SourceStatus
from common.secret import seal
from common.seeds import Seed, resolve_seed
from common.source import Rules, Secrets
from web.api.managing import WRITE_SECONDS, Address
from web.api.operations import operation
from web.api.reading import status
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
    return add_site(body, keep_rules=False)


def add_site(body: NewSource, *, keep_rules: bool) -> SourceStatus:
    """With `keep_rules`, a known seed keeps each rule that `body` leaves at its default."""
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
    signs_in = bool(secrets.auth or secrets.headers or secrets.cookies)
    if signs_in and _fell_back_to_http(body.url, seed):
        raise InvalidError(
            "The seed has no scheme, and the credentials would travel unencrypted. "
            "Begin it with https://, or with http:// if you accept that."
        )
    sources = status().sources if keep_rules else []
    rules = next((s.rules for s in sources if (s.kind, s.seed) == ("site", seed.url)), Rules())
    given = {
        name: v for name, usual in asdict(Rules()).items() if (v := getattr(body, name)) != usual
    }
    message = AddSite(
        seed.url,
        seed.reach,
        replace(rules, **given),
        seal(context().settings.secret, secrets),
        credentials=signs_in or "@" in body.proxy,
    )
    return ask(message, WRITE_SECONDS)


def _fell_back_to_http(typed: str, seed: Seed) -> bool:
    """One failed connection to port 443 is enough to make a seed without a scheme `http`."""
    chosen = typed.strip().lower().startswith("http:")
    return seed.url.startswith("http:") and not chosen and seed.reach != "loopback"
