"""PDF: each page and each bookmarked heading is a section, so that a hit opens at its page."""

import re
from contextlib import suppress
from itertools import groupby

import pypdfium2

from crawler.extract import file_name
from crawler.extract.document import Document, Outline

# What word processors leave in the title field when the author has given none.
_NO_TITLE = re.compile(r"untitled.*|microsoft (?:word|powerpoint) - .*|.*\.(?:docx?|dvi|tex)", re.I)
# PDFium marks any hyphen at the end of a line. Before a capital, it belongs to the words.
_HYPHEN = re.compile("(?<=[a-z])[\x02\ufffe](?:\r\n)?(?=[A-Z])")
_SOFT_BREAK = re.compile("[\x02\ufffe\xad](?:\r\n)?")
_WRAPPED_HAN = re.compile("(?<=[\u3400-\u9fff])\r\n(?=[\u3400-\u9fff])")
_LEADER = re.compile(r"\.(?: ?\.){4,}+")
_NUMBERING = re.compile(
    r"\s*(?:(?:chapter|appendix|part) \w+\b|第 ?\w{1,4} ?[章节]|[A-Z]?[\d.]+(?=\s))?", re.I
)
_NOT_LETTERS = re.compile(r"[\W_]+")
_TITLE_SAMPLE_CHARS, _LONGEST_TITLE = 2000, 150
_TITLE_SCALE = 1.15  # The least by which a title's type is larger than the text's.


def read_pdf(body: bytes, url: str, content_type: str) -> Document:
    outline = Outline()
    with pypdfium2.PdfDocument(body) as pdf:
        bookmarks = _bookmarks(pdf)
        listed = {key for levels in bookmarks.values() for key in levels}
        for index, page in enumerate(pdf):
            text = _SOFT_BREAK.sub("", _HYPHEN.sub("-", page.get_textpage().get_text_range()))
            page.close()
            if text.strip():
                text = _without_contents(text, listed)
                _add_page(outline, index + 1, text, bookmarks.get(index, {}))
        fields = outline.fields(pdf.get_metadata_value("Title"))
        if not fields.text:
            raise ValueError("The PDF has no text. If it is a scan, run it through OCR first")
        if not fields.title or _NO_TITLE.fullmatch(fields.title):
            # The largest type may be a letterhead that many files share, so the name stays.
            printed = _printed_title(pdf[0].get_textpage())
            fields.title = f"{printed} ({file_name(url)})" if printed else file_name(url)
    return Document(fields)


def _bookmarks(pdf: pypdfium2.PdfDocument) -> dict[int, dict[str, int]]:
    """Return, by page index, the heading level of each bookmark's key."""
    pages: dict[int, dict[str, int]] = {}
    for mark in pdf.get_toc():
        with suppress(UnicodeDecodeError):  # One broken bookmark must not cost the file.
            if (target := mark.get_dest()) and (key := _key(mark.get_title())):
                pages.setdefault(target.get_index(), {})[key] = min(mark.level + 2, 6)
    return pages


def _key(heading: str) -> str:
    """A bookmark and its printed heading often differ in numbering, quotes and spaces."""
    return _NOT_LETTERS.sub("", _NUMBERING.sub("", heading, 1)).lower()


def _without_contents(text: str, listed: set[str]) -> str:
    """Drop the lines of a table of contents, which would win over the pages that they name."""
    if not _LEADER.search(text):
        return text
    rows = map(_LEADER.split, text.split("\r\n"))
    return "\r\n".join(" ".join(row) for row in rows if len(row) == 1 or _key(row[0]) not in listed)


def _add_page(outline: Outline, number: int, text: str, levels: dict[str, int]) -> None:
    anchor, lines, start = f"page={number}", text.split("\r\n"), 0
    keys = [_key(line) for line in lines] if levels else []
    # Of two lines that match, the first is a running head.
    places = sorted({key: at for at, key in enumerate(keys) if key in levels}.values())
    if places[:1] != [0]:
        outline.open("", 1, anchor, f"Page {number}")
    for place in places:
        outline.add(_WRAPPED_HAN.sub("", "\r\n".join(lines[start:place])))
        outline.open(lines[place], levels[keys[place]], anchor)
        start = place + 1
    outline.add(_WRAPPED_HAN.sub("", "\r\n".join(lines[start:])))


def _printed_title(page: pypdfium2.PdfTextPage) -> str:
    """Return the first run of a page's largest type, if it stands out."""
    heights = {}
    for index in range(min(page.count_chars(), _TITLE_SAMPLE_CHARS)):
        if page.get_text_range(index, 1).isalnum():
            _, bottom, _, top = page.get_charbox(index, loose=True)
            heights[index] = top - bottom
    least = max(heights.values(), default=0) / _TITLE_SCALE
    runs = groupby(heights, lambda index: heights[index] > least)
    run = next((list(indexes) for is_large, indexes in runs if is_large), [])
    if not 1 < len(run) < min(len(heights), _LONGEST_TITLE):
        return ""
    text = page.get_text_range(run[0], run[-1] - run[0] + 1)
    return _WRAPPED_HAN.sub("", _SOFT_BREAK.sub("", text))
