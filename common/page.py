"""A page as the crawler hands it over and the repository keeps it.

The master routes pages without opening them, so the parts travel packed. All of these
types are stored formats: add fields at the end, with defaults.
"""

import struct
from typing import Annotated, cast

from msgspec import Meta, Struct
from msgspec.structs import replace
from zlib_ng import zlib_ng

from common import blocks
from common.codec import pack, unpack
from common.errors import InvalidError

Id = Annotated[int, Meta(ge=0, le=2**63 - 1)]

ZlibError = cast(type[Exception], zlib_ng.error)  # Its stubs call it an instance.

MAX_BODY_BYTES = 32 << 20
MAX_PART_BYTES = 64 << 20
DEFINED_TERM = 0
_REST_SIZE = struct.Struct("<I")


class Section(Struct, array_like=True, frozen=True):
    """A heading or a defined term: `text[start:end]`, in code points. It runs to the next one."""

    start: int
    end: int  # Equal to `start` where the section has no heading, as a PDF's page has none.
    level: int  # 1 to 6, or DEFINED_TERM.
    anchor: str  # The URL fragment that opens the page here, or "".
    label: str = ""  # Shown in place of an empty heading ("Page 3"), and not searchable.


class Fields(Struct, array_like=True):
    """What is searchable on a page. Blocks of the text are parted by one newline."""

    title: str
    text: str
    sections: list[Section] = []
    lang: str = ""  # A primary subtag in lower case, as the page declares it.
    filetype: str = "html"
    date: int = 0  # Last change, in Unix seconds; 0 if unknown.
    canonical: Id = 0  # The id of the page's same-host canonical URL, if that is another page.
    linked_chars: int = 0  # How much of the text lies inside links.


class Links(Struct, array_like=True):
    """The forward record: each distinct pair of target and anchor text, without self-links."""

    targets: bytes = b""  # Page ids, as little-endian int64.
    texts: list[str] = []


class Page(Struct, array_like=True):
    id: Id
    url: str
    digest: Id  # Equal digests mean that there is nothing to write again.
    fetched_at: int
    headers: dict[str, str]  # Names in lower case. Never cookies or credentials.
    length: int  # Of the original bytes.
    body: bytes  # The original bytes, under zlib level 6.
    fields: bytes  # See `pack_fields`.
    links: bytes  # See `pack_links`.

    @property
    def size(self) -> int:
        return len(self.url) + len(self.body) + len(self.fields) + len(self.links)


def pack_fields(fields: Fields) -> bytes:
    """The text comes first, in UTF-8. A shard cuts its snippets from these very bytes."""
    rest = pack(replace(fields, text=""))
    return blocks.compress(fields.text.encode() + rest + _REST_SIZE.pack(len(rest)))


def unpack_fields(data: bytes) -> Fields:
    try:
        plain = memoryview(blocks.decompress(data, MAX_PART_BYTES))
        end = len(plain) - _REST_SIZE.size
        start = end - _REST_SIZE.unpack(plain[end:])[0]
        return replace(unpack(plain[start:end], Fields), text=str(plain[:start], "utf-8"))
    except (ValueError, struct.error) as error:
        raise InvalidError(f"A page's text is damaged: {error}.") from error


def pack_links(links: Links) -> bytes:
    return zlib_ng.compress(pack(links), 2)


def unpack_links(data: bytes) -> Links:
    return unpack(inflate(data), Links)


def inflate(data: bytes) -> bytes:
    """Open a page's body or links, within the size limit."""
    inflater = zlib_ng.decompressobj()
    try:
        plain = inflater.decompress(data, MAX_PART_BYTES)
    except ZlibError as error:
        raise InvalidError(f"A page's compressed data is damaged: {error}.") from error
    if not inflater.eof:
        raise InvalidError(f"A page's data is cut short, or over {MAX_PART_BYTES >> 20} MiB.")
    return plain
