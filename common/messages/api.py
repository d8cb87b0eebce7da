"""What web nodes ask of the master.

A request that reveals content says whether its caller has signed in. The master, which alone
knows at every instant whether that is required, refuses with `DeniedError`.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from common.messages import Request
from common.page import Id, Page
from common.source import Kind, Reach, Rules

MAX_QUERY_CHARS = 1000
MAX_LIMIT = 100
MAX_DEPTH = 1000  # offset + limit


class Search(Request[bytes]):
    """Answered with the JSON text of a `Results`, which a web node can pass on as it is."""

    query: str
    signed_in: bool = False
    limit: int = 10
    offset: int = 0
    snippets: bool = True
    explain: bool = False
    facets: bool = False
    typing: bool = False  # The last word may be unfinished. Kept out of the query log.
    correct: bool = True  # Whether a query with no hits shows its correction's hits.
    without: list[str] = []  # Ranking signals to turn off, to measure what each adds.


class Link(Struct):
    title: str
    url: str


class PageLink(Struct):
    id: str
    url: str
    title: str


class Explain(Struct):
    keywords: float
    anchors: float
    pagerank: float


class Hit(Struct, gc=False):
    id: str
    url: str
    title: str
    score: float
    snippet: str = ""
    marks: list[tuple[int, int]] = []
    section: Link | None = None
    explain: Explain | None = None
    duplicates: list[PageLink] = []  # The pages folded under this one.
    pinned: bool = False
    filetype: str = "html"


class Results(Struct):
    query: str
    total: int
    total_exact: bool
    partial: bool
    took_ms: float
    hits: list[Hit]
    suggestion: str | None = None  # A likelier spelling of the query.
    corrected: bool = False  # Whether the hits are the suggestion's.
    facets: dict[str, dict[str, int]] | None = None  # By "site", "filetype" and "lang".


class Suggest(Request[list[str]]):
    """Complete a query. Each suggestion is a whole query."""

    query: str
    signed_in: bool = False


class ReadPage(Request[Page]):
    id: Id
    signed_in: bool = False


class MarkText(Request[list[list[tuple[int, int]]]]):
    """Find a query's words in each text, in code points."""

    query: str
    texts: list[str]


class Keyword(Struct):
    word: str
    weight: float


class Related(Struct):
    keywords: list[Keyword]
    linked_from: list[PageLink]
    similar: list[PageLink]


class GetRelated(Request[Related]):
    id: Id
    signed_in: bool = False


class Health(Struct):
    ready: bool
    problem: str
    sign_in_required: bool
    empty: bool


class GetHealth(Request[Health]):
    pass


class CopyStatus(Struct):
    node: str
    writer: bool
    lag: int  # Commits behind the writer.


class ShardStatus(Struct):
    name: str
    pages: int
    state: Literal["ready", "missing", "loading", "filling", "draining"]
    slots: int
    segments: int
    copies: list[CopyStatus]
    problem: str = ""


class MoveStatus(Struct):
    source: str
    target: str
    slots_done: int
    slots_left: int


class NodeStatus(Struct):
    name: str
    role: Literal["master", "standby", "slave", "replica", "crawler", "web"]


class SourceStatus(Struct):
    id: int
    seed: str
    kind: Kind
    # "held": the last round would remove most pages, and waits for `Recrawl(confirm=True)`.
    state: Literal["crawling", "idle", "paused", "held", "removing"]
    pages: int
    queued: int
    outcomes: dict[str, int]  # URLs by reason; see `common.messages.crawl.REASONS`.
    problem: str  # Why the seed gives no pages, or what else needs the operator.
    rules: Rules
    has_credentials: bool


class Status(Struct):
    pages: int
    idle: bool
    shards: list[ShardStatus]
    sources: list[SourceStatus]
    nodes: list[NodeStatus]
    move: MoveStatus | None
    analysing: bool
    sign_in_required: bool
    problem: str  # Such as a database that is out of reach.
    searches: int  # Since this master became active, as is the next.
    partial_searches: int


class GetStatus(Request[Status]):
    signed_in: bool = False


# A web node sends the rest only for the administrator.


class AddSite(Request[SourceStatus]):
    """Crawl a site. A seed that is already a source takes the new rules and is crawled again."""

    seed: str
    reach: Reach
    rules: Rules
    sealed: bytes = b""  # Those that it leaves out stay as the source has them.
    credentials: bool = False  # Turns the sign-in requirement on.


class Pause(Request[None]):
    """`source` is a seed or a source's id, here and below."""

    source: str
    paused: bool


class Recrawl(Request[list[SourceStatus]]):
    """Visit a site's pages again; with no source, every site's."""

    source: str = ""
    confirm: bool = False  # Let held removals go ahead, and start no new round.


class Remove(Request[str]):
    """Remove a source, or else the page at this URL. The reply says which it was."""

    target: str


class Visit(Struct):
    """What one source knows about one URL."""

    url: str
    source: str
    reason: str
    explanation: str
    indexed: bool
    status: int = 0
    depth: int = 0
    linked_from: str = ""
    redirects_to: str = ""
    fetched_at: int = 0
    next_visit_at: int = 0


class Story(Struct):
    url: str
    id: str
    indexed: bool
    summary: str
    visits: list[Visit]


class Why(Request[Story]):
    url: str


class ListVisits(Request[list[Visit]]):
    """The first hundred URLs of a source that ended for this reason."""

    source: str
    reason: str


class AddShard(Request[str]):
    pass


class DrainShard(Request[None]):
    name: str


class RequireSignIn(Request[None]):
    required: bool


Word = Annotated[str, Meta(min_length=1, max_length=200)]


class Tuning(Struct, forbid_unknown_fields=True):
    """The operator's say in ranking. A stored format."""

    synonyms: Annotated[list[list[Word]], Meta(max_length=10_000)] = []  # Groups of equals.
    pins: Annotated[dict[Word, list[str]], Meta(max_length=10_000)] = {}  # Query to URLs.
    dictionary: Annotated[list[Word], Meta(max_length=100_000)] = []  # Chinese words.


class GetTuning(Request[Tuning]):
    pass


class SetTuning(Request[None]):
    tuning: Tuning


class QueryLog(Struct):
    days: int  # How long a query is kept.
    top: list[tuple[str, int]]
    without_hits: list[tuple[str, int]]


class GetQueryLog(Request[QueryLog]):
    pass
