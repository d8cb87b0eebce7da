"""PDF: each page is a section, so that a hit opens at its page."""

import re

import pypdfium2

from crawler.extract.document import Document, Outline

# What word processors leave in the title field when the author has given none.
_NO_TITLE = re.compile(r"untitled.*|microsoft (?:word|powerpoint) - .*|.*\.(?:docx?|dvi|tex)", re.I)
# PDFium marks a hyphen that only breaks a word at the end of a line.
_SOFT_BREAK = re.compile("[\x02\ufffe\xad](?:\r\n)?")
_WRAPPED_HAN = re.compile("(?<=[\u3400-\u9fff])\r\n(?=[\u3400-\u9fff])")


def read_pdf(body: bytes, url: str, content_type: str) -> Document:
    outline = Outline()
    with pypdfium2.PdfDocument(body) as pdf:
        for number, page in enumerate(pdf, 1):
            text = _SOFT_BREAK.sub("", page.get_textpage().get_text_range())
            page.close()
            if text.strip():
                outline.open("", 1, f"page={number}", f"Page {number}")
                outline.add(_WRAPPED_HAN.sub("", text))
        title = pdf.get_metadata_value("Title").strip()
    fields = outline.fields("" if _NO_TITLE.fullmatch(title) else title)
    if not fields.text:
        raise ValueError("The PDF has no text. If it is a scan, run it through OCR first")
    return Document(fields)
