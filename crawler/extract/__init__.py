"""From a document's bytes to its searchable fields and its links.

The result depends on the document alone. Parsers can run away with time and memory, so the
product calls `extract` only in the child processes of `crawler.workers`.
"""

from importlib import import_module
from urllib.parse import unquote

from crawler.extract.document import Document
from crawler.extract.formats import format_of


def extract(body: bytes, url: str, content_type: str) -> Document:
    """Read a document of a type that `format_of` knows."""
    kind = format_of(url, content_type)
    if kind is None:
        raise ValueError(f"Shoal does not read {content_type or 'this type of file'}")
    # Loaded on first use: the office and PDF libraries are slow to import, and large.
    reader = getattr(import_module(f"{__name__}.{kind.module}"), f"read_{kind.name}")
    document: Document = reader(body, url, content_type)
    fields = document.fields
    fields.filetype = kind.name
    headings = (fields.text[s.start : s.end] for s in fields.sections if s.level)
    title = fields.title or next(filter(None, headings), "") or file_name(url)
    fields.title = " ".join(title[:500].split())
    return document


def file_name(url: str) -> str:
    return unquote(url.partition("?")[0].rstrip("/").rpartition("/")[2])
