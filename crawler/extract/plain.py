"""Plain text, from a file or from an imported record."""

import re

from w3lib.encoding import html_to_unicode

from common.page import Fields
from crawler.extract.document import BREAK, Document, tidy
from crawler.extract.formats import HTML, format_named

_STRAY_NULS = 4
_BLANK_LINE = re.compile(r"\n[ \t\r]*\n")


def decode(body: bytes, url: str, content_type: str = "") -> tuple[str, str]:
    """Return the encoding and the text."""
    encoding, text = html_to_unicode(content_type, body, url=url)
    if text.count("\0", 0, 4000) > _STRAY_NULS:
        raise ValueError("It holds binary data, or UTF-16 without a BOM")
    return encoding, text


def read_txt(body: bytes, url: str, content_type: str) -> Document:
    _, text = decode(body, url, content_type)
    # Lines are often wrapped by hand, so only a blank line parts blocks.
    return Document(Fields("", tidy(_BLANK_LINE.sub(BREAK, text))))


def read_record(title: str, text: str, url: str) -> Document:
    """Take a title and a text that were extracted elsewhere. Each line is a block."""
    kind = format_named(url) or HTML
    title = " ".join(title[:500].split())
    return Document(Fields(title, tidy(text.replace("\n", BREAK)), filetype=kind.name))
