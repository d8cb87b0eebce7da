"""URL identity: one spelling for each address, and the page id that follows from it."""

import os
import re
from urllib.parse import quote

from ada_url import join_url, normalize_url
from xxhash import xxh3_64_intdigest

from common.errors import InvalidError

# Files of a folder that has no public address are named `file://FOLDER/...`.
SCHEMES = ("http:", "https:", "file:")

_LONGEST_URL = 8000  # Servers take no more (RFC 9110).
_UNRESERVED = re.compile("[A-Za-z0-9._~-]")
# An escape, a stray `%`, or a character that RFC 3986 allows only when escaped.
_RESPELT = re.compile(r"%[0-9A-Fa-f]{2}|[^A-Za-z0-9._~!$&'()*+,;=:@/?-]")
_PATH_SESSION = re.compile(r";(?:jsessionid|phpsessid|sessionid)=[^/;]*|/\(S\(\w{24}\)\)", re.I)
# `sid=12` may well name a story, so such names count only with a value as long as a token.
_VISITOR_PARAMETER = re.compile(
    r"(?:jsessionid|phpsessid|aspsessionid\w*|cfid|cftoken|oscsid|zenid|utm_\w+|gclid|fbclid)=.*"
    r"|(?:sid|sess|sessid|session|session[_-]?id)=[\w-]{16,}",
    re.I,
)


def normalise(url: str, base: str | None = None) -> str | None:
    """Return the URL's one spelling, or None if it names no page.

    The fragment goes, as do credentials, session ids and tracking parameters.
    """
    try:
        whole = join_url(base, url) if base else normalize_url(url)
    except ValueError:
        return None
    if not whole.startswith(SCHEMES):
        return None
    scheme, _, rest = whole.partition("#")[0].partition("://")
    authority, _, rest = rest.partition("/")
    path, _, query = _RESPELT.sub(_respell, "/" + rest).partition("?")
    if ";" in path or "(" in path:
        # Taking a piece out can leave a dot segment, or no path at all.
        shorter = _PATH_SESSION.sub("", path)
        if shorter != path:
            return normalise(f"{scheme}://{authority}{shorter}?{query}")
    if query:
        query = "&".join(p for p in query.split("&") if not _VISITOR_PARAMETER.fullmatch(p))
    spelt = f"{scheme}://{authority.rpartition('@')[2]}{path}{'?' if query else ''}{query}"
    return spelt if len(spelt) <= _LONGEST_URL else None


def _respell(found: re.Match[str]) -> str:
    text = found[0]
    if len(text) == 1:
        return quote(text)
    plain = chr(int(text[1:], 16))
    return plain if _UNRESERVED.match(plain) else text.upper()


def folder_url(path: str, base_url: str = "") -> str:
    """Return the URL, ending in `/`, under which the files of a folder are named.

    `path` is absolute. Its hash keeps two folders of one name apart without showing it.
    """
    if not base_url:
        name = "-".join(re.findall("[a-z0-9]+", os.path.basename(path).lower()))[:40]
        return f"file://{name or 'folder'}-h{xxh3_64_intdigest(os.fsencode(path)) >> 32:08x}/"
    url = normalise(base_url)
    if url is None or "?" in url:
        raise InvalidError(
            "The base URL is not the address of a folder. Write it as https://example.com/docs/."
        )
    return url if url.endswith("/") else url + "/"


def host_and_port(url: str) -> tuple[str, int]:
    """Return the host of a normalised http(s) URL, without brackets, and its port."""
    scheme, _, authority = origin_of(url).partition("://")
    host, colon, port = authority.rpartition(":")
    if not colon or port.endswith("]"):
        return authority.strip("[]"), 443 if scheme == "https" else 80
    return host.strip("[]"), int(port)


def folder_of(url: str) -> str:
    """Return a normalised URL up to the last `/` of its path."""
    return url[: url.partition("?")[0].rindex("/") + 1]


def origin_of(url: str) -> str:
    """Return `scheme://host[:port]` of a normalised URL."""
    return url[: url.index("/", url.index("//") + 2)]


def url_id(url: str) -> int:
    """Hash a normalised URL. The top bit is clear, so the id is a positive BIGINT everywhere."""
    return xxh3_64_intdigest(url.encode()) >> 1


def id_text(page_id: int) -> str:
    return page_id.to_bytes(8).hex()


def parse_id(text: str) -> int:
    if not re.fullmatch("[0-7][0-9a-fA-F]{15}", text):
        raise InvalidError("A page id is 16 hexadecimal digits, as a search gives it.")
    return int(text, 16)
