"""Resolving a page's links. Pages of one folder share most of theirs, so joins are remembered."""

import string
from functools import lru_cache
from urllib.parse import quote

from common.urls import folder_of, normalise

MAX_ANCHOR_CHARS = 200
_MAX_HREF_CHARS = 4000
_MAX_REMEMBERED = 4000


class Joins(dict[str, str]):
    """Maps an href without its fragment to a normalised URL, or to "" if it names no page."""

    def __init__(self, folder: str) -> None:
        self._folder = folder

    def __missing__(self, href: str) -> str:
        if len(href) > _MAX_HREF_CHARS:
            return ""
        if len(self) >= _MAX_REMEMBERED:
            self.clear()
        url = normalise(href, self._folder) or ""
        if url.startswith("file:") and not self._folder.startswith("file:"):
            url = ""
        self[href] = url
        return url


_joins_in = lru_cache(maxsize=32)(Joins)


class Resolver:
    def __init__(self, base: str, encoding: str = "utf-8") -> None:
        self._legacy = "" if encoding.startswith("utf") else encoding
        self._base = base
        self._joins = _joins_in(folder_of(base))

    def resolve(self, href: str) -> str:
        """Return the normalised URL that an href names, or ""."""
        href = href.partition("#")[0].strip()
        if not href:
            return self._base
        if self._legacy and "?" in href:
            # Browsers send a query in its page's encoding, and so the server expects it.
            path, _, query = href.partition("?")
            href = f"{path}?{quote(query, string.punctuation, self._legacy, 'xmlcharrefreplace')}"
        # Only a bare query depends on more of the base than its folder.
        return self._joins[self._base.partition("?")[0] + href if href[0] == "?" else href]
