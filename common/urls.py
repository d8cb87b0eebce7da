"""URL identity: one spelling for each address, and the page id that follows from it."""

import re

from ada_url import URL
from xxhash import xxh3_64_intdigest

from common.errors import InvalidError

# Files of a folder that has no public address are named `file://FOLDER/...`.
SCHEMES = ("http:", "https:", "file:")


def normalise(url: str, base: str | None = None) -> str | None:
    """Return the URL's one spelling, without a fragment, or None if it names no page."""
    try:
        parsed = URL(url, base)
    except ValueError:
        return None
    if parsed.protocol not in SCHEMES:
        return None
    parsed.hash = parsed.username = parsed.password = ""
    return str(parsed.href)


def origin_of(url: str) -> str:
    """Return `scheme://host[:port]` of a normalised URL."""
    return url[: url.index("/", url.index("//") + 2)]


def url_id(url: str) -> int:
    """Hash a normalised URL. The top bit is clear, so the id is a positive BIGINT everywhere."""
    return xxh3_64_intdigest(url.encode()) >> 1


def id_text(page_id: int) -> str:
    return f"{page_id:016x}"


def parse_id(text: str) -> int:
    if not re.fullmatch("[0-7][0-9a-fA-F]{15}", text):
        raise InvalidError("A page id is 16 hexadecimal digits, as a search gives it.")
    return int(text, 16)
