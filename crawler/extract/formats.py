"""The types of document that Shoal reads, and how each is recognised."""

import re
from typing import NamedTuple

_OFFICE = "application/vnd.openxmlformats-officedocument."


class Format(NamedTuple):
    name: str  # As `filetype:` knows it.
    module: str  # Of this package, with a function `read_NAME`.
    media_types: tuple[str, ...]
    extensions: tuple[str, ...]


HTML = Format(
    "html", "html", ("text/html", "application/xhtml+xml"), ("html", "htm", "xhtml", "shtml")
)
FORMATS = (
    HTML,
    Format("txt", "plain", ("text/plain",), ("txt", "text", "rst")),
    Format("md", "markdown", ("text/markdown", "text/x-markdown"), ("md", "markdown")),
    Format("pdf", "pdf", ("application/pdf", "application/x-pdf"), ("pdf",)),
    Format("docx", "office", (_OFFICE + "wordprocessingml.document",), ("docx",)),
    Format("pptx", "office", (_OFFICE + "presentationml.presentation",), ("pptx",)),
    Format("xlsx", "office", (_OFFICE + "spreadsheetml.sheet",), ("xlsx",)),
)
_BY_MEDIA_TYPE = {name: kind for kind in FORMATS for name in kind.media_types}
_BY_EXTENSION = {name: kind for kind in FORMATS for name in kind.extensions}
# What servers say when they do not know.
_VAGUE = ("application/octet-stream", "binary/octet-stream", "application/zip")
_MEDIA = re.compile(
    "png|jpe?g|gif|svg|webp|avif|ico|bmp|tiff?|mp[34]|m4[av]|avi|mov|mkv|webm|ogg|wav|flac"
    "|zip|gz|tgz|bz2|xz|zst|7z|rar|tar|jar|whl|exe|msi|dmg|iso|deb|rpm|apk|woff2?|ttf|otf|css"
)


def extension_of(url: str) -> str:
    _, dot, extension = url.partition("?")[0].rpartition("/")[2].rpartition(".")
    return extension.lower() if dot else ""


def is_media(url: str) -> bool:
    """Does the name alone show that this is not worth a request? A wiki's `File:a.png` is."""
    is_plain_file = "?" not in url and ":" not in url.rpartition("/")[2]
    return is_plain_file and bool(_MEDIA.fullmatch(extension_of(url)))


def format_named(url: str) -> Format | None:
    return _BY_EXTENSION.get(extension_of(url))


def format_of(url: str, content_type: str) -> Format | None:
    media_type = content_type.partition(";")[0].partition(",")[0].strip().lower()
    if not media_type:
        return format_named(url) or HTML
    if media_type in _VAGUE:
        return format_named(url)
    if media_type == "text/plain" and extension_of(url) in ("md", "markdown"):
        return format_named(url)
    return _BY_MEDIA_TYPE.get(media_type)
