"""Markdown, read as the HTML that it stands for."""

from common.markdown import markdown_to_html
from crawler.extract.document import Document
from crawler.extract.html import read_markup
from crawler.extract.plain import decode


def read_md(body: bytes, url: str, content_type: str) -> Document:
    markup, title = markdown_to_html(decode(body, url, content_type)[1])
    document = read_markup(f"<main>{markup}</main>", url)
    document.fields.title = title or document.fields.title
    return document
