"""Sitemaps and their indexes: XML or one URL a line, gzipped or not, whatever their name."""

import html
import re
from itertools import islice

from zlib_ng import zlib_ng

from common.urls import normalise
from crawler.extract.plain import decode

MAX_SITEMAP_BYTES = 50 << 20
MAX_ENTRIES = 50_000

# Not an XML parser: real sitemaps have bare ampersands, and one would lose all that follows.
_LOCATION = re.compile(r"<loc>\s*+(?:<!\[CDATA\[([^<>]*)\]\]>|([^<]*))", re.I)
_ENTITY = re.compile(r"&#?\w+;")
_LINE = re.compile(r"^[ \t]*(https?://\S+)()", re.M)
_ROOT = re.compile(r"<(urlset|sitemapindex|html)\b", re.I)


def read_sitemap(body: bytes, url: str) -> tuple[list[str], list[str], bool]:
    """Return the pages and the further sitemaps that it lists, and whether a limit cut it."""
    if body.startswith(b"\x1f\x8b"):
        body = zlib_ng.decompressobj(wbits=31).decompress(body, MAX_SITEMAP_BYTES + 1)
    if is_cut := len(body) > MAX_SITEMAP_BYTES:
        body = body[: max(body.rfind(b"\n"), body.rfind(b"<"), 0)]  # Not within a URL.
    _, text = decode(body, url)
    root = found[1].lower() if (found := _ROOT.search(text)) else ""
    if root == "html":
        return [], [], False
    listed = (_LOCATION if root else _LINE).finditer(text)
    entries = islice(listed, MAX_ENTRIES)
    spelt = (entry[1] or _ENTITY.sub(lambda e: html.unescape(e[0]), entry[2]) for entry in entries)
    urls = (normalise(location, url) for location in spelt if location)
    distinct = [each for each in dict.fromkeys(urls) if each and each.startswith("http")]
    is_cut = is_cut or any(listed)
    return ([], distinct, is_cut) if root == "sitemapindex" else (distinct, [], is_cut)
