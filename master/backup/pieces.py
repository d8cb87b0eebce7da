"""What a backup is made of, in order. A stored format."""

from typing import Any

from msgspec import Struct

from common.codec import pack, unpack
from common.errors import InvalidError
from common.messages.api import Tuning
from common.page import Page
from master.crawl.ledger import Row
from master.crawl.sources import Record

# 2: the first release.
BACKUP_VERSION = 2


class Head(Struct, tag="head"):
    sign_in_required: bool
    tuning: Tuning


class Rows(Struct, tag="rows"):
    source: int
    rows: list[Row]


class Pages(Struct, tag="pages"):
    pages: list[Page]


class End(Struct, tag="end"):
    # Last, so that nothing is crawled until all that it refers to is back.
    sources: list[Record]


Content = Head | Rows | Pages | End


def pack_piece(backup: bytes, content: Content) -> bytes:
    return pack((BACKUP_VERSION, backup, pack(content)))


def unpack_piece(data: bytes) -> tuple[bytes, Content]:
    """Return the name of the backup that a piece belongs to, and what it holds."""
    version, backup, packed = unpack(data, tuple[int, bytes, bytes])
    if version > BACKUP_VERSION:
        raise InvalidError(
            f"The backup has format {version}, and this release reads up to {BACKUP_VERSION}. "
            "Upgrade Shoal."
        )
    if version < BACKUP_VERSION:
        raise InvalidError(f"The backup has format {version}, from before the first release.")
    any_content: Any = Content
    return backup, unpack(packed, any_content)
