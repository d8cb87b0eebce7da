"""A source: a seed, and the rules under which Shoal reads it."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

MAX_REDIRECTS = 10  # In one chain.

Kind = Literal["site", "folder", "import"]
Reach = Literal["public", "private", "loopback"]
Globs = Annotated[list[Annotated[str, Meta(max_length=300)]], Meta(max_length=200)]


class Rules(Struct, forbid_unknown_fields=True):
    """What the operator chose. A stored format."""

    scope: Literal["folder", "host", "domain", "web"] = "folder"
    include: Globs = []
    exclude: Globs = []
    max_depth: Annotated[int, Meta(ge=0, le=10_000)] | None = None
    max_pages: Annotated[int, Meta(ge=1, le=10**9)] | None = None
    # Requests a second to one host. By default 2, and no limit on loopback.
    rate: Annotated[float, Meta(ge=0.001, le=10_000)] | None = None
    # Hours to a page's first recrawl; later ones adapt to it. 0 turns recrawls off.
    recrawl_hours: Annotated[float, Meta(ge=0, le=100_000)] = 24.0
    render: bool = False
    ca: Annotated[str, Meta(max_length=100_000)] = ""  # PEM certificates of a private CA.
    base_url: Annotated[str, Meta(max_length=2000)] = ""  # Folders only.


class Secrets(Struct, forbid_unknown_fields=True):
    """What is never shown. It is stored, and crosses the cluster's wire, only sealed."""

    auth: str = ""  # user:password, for Basic authentication.
    headers: dict[str, str] = {}
    cookies: str = ""  # As in a Cookie header.
    proxy: str = ""


class Source(Struct):
    """A stored format, and what a crawler is told with each lease."""

    id: int
    kind: Kind
    seed: str  # A normalised URL, a folder's absolute path, or an imported file's name.
    rules: Rules
    reach: Reach = "public"  # What the seed resolved to when it was added.
    redirects: list[str] = []  # Where the seed's own chain of redirects has led, in order.
    sealed: bytes = b""  # `common.secret.seal(Secrets)`, or empty.
    round: int = 1  # Each recrawl is a new round, which reads robots.txt afresh.
