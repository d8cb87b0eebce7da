"""What the master asks of slaves.

A slave knows nothing of the shard map: each request names the slots that it concerns. Only
`Ask` travels on a slave's query connection, so bulk traffic never queues ahead of it.
"""

from msgspec import Struct

from common.messages import Request
from common.page import Id, Page


class Answer(Struct, array_like=True):
    version: int
    body: bytes


class Ask(Request[Answer]):
    """A round of a query. The bodies are those of `common.messages.search`."""

    shard: str
    slots: bytes
    body: bytes
    version: int = -1  # The snapshot that answered the round before, if there was one.


class CopyState(Struct, array_like=True):
    """One slave's copy of a shard."""

    version: int  # Each commit raises it.
    content: int  # The version of the last commit that changed a page.
    counts: bytes  # Live pages in each slot, as little-endian int32.
    segments: int
    writer: bool
    merging: bool
    overlay_lost: bool
    problem: str


class Inspect(Request[dict[str, CopyState]]):
    pass


class ListShards(Request[set[str]]):
    """Name the databases that this slave can reach."""


class Follow(Request[CopyState]):
    """Load the shard, or catch up with it, and keep it current."""

    shard: str
    create: bool = False


class Lead(Request[CopyState]):
    """Become the writer, for as long as this connection lasts."""

    shard: str


class Resign(Request[CopyState]):
    shard: str


class Forget(Request[None]):
    shard: str
    destroy: bool = False  # Drop the database too.


class Store(Request[CopyState]):
    """Answered once the pages are durable and searchable."""

    shard: str
    pages: list[Page]


class Delete(Request[CopyState]):
    shard: str
    ids: list[Id]


class Purge(Request[CopyState]):
    """Delete some of the pages in these slots. Ask again until the counts say that none is left."""

    shard: str
    slots: bytes


class Scrub(Request[CopyState]):
    """Rewrite the segments that hold deleted pages, so that their text leaves the database."""

    shard: str


class Settle(Request[CopyState]):
    """The crawl is idle: merge down to few segments."""

    shard: str


class PageBatch(Struct, array_like=True):
    pages: list[Page]
    resume_at: Id | None  # Where the range goes on, if it does.


class ReadPages(Request[PageBatch]):
    """Read the first few megabytes of pages with ids in this range, in order."""

    shard: str
    first: Id
    last: Id


class LinkBatch(Struct, array_like=True):
    ids: list[Id]
    links: list[bytes]
    cursor: Id | None


class ReadLinks(Request[LinkBatch]):
    shard: str
    slots: bytes
    cursor: Id = 0


class ReadVocabulary(Request[bytes]):
    shard: str
    slots: bytes


class ReadOverlay(Request[bytes]):
    """Answered with a packed `Overlay`."""

    shard: str
    slots: bytes


class PutOverlay(Request[CopyState]):
    """Hand over one piece of an overlay. Together they take effect with the last."""

    shard: str
    piece: bytes
    first: bool
    replaces: bytes | None = None  # With the last piece: the slots whose old rows go.


class LinkingTo(Request[list[int]]):
    shard: str
    id: Id
