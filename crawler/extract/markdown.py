"""Markdown, read as the HTML that it stands for."""

import re
from collections import Counter
from itertools import pairwise

from markdown_it import MarkdownIt

from crawler.extract.document import Document
from crawler.extract.html import read_markup
from crawler.extract.plain import decode

_PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
_FRONT_MATTER = re.compile(r"\s*(---|\+\+\+)[ \t]*\n(\w[\w-]* *[:=].*?)\n\1[ \t]*(?:\n|$)", re.S)
_TITLE = re.compile(r"^title *[:=](.*)", re.M | re.I)


def read_md(body: bytes, url: str, content_type: str) -> Document:
    text = decode(body, url, content_type)[1].replace("\r\n", "\n")
    front = _FRONT_MATTER.match(text)
    tokens = _PARSER.parse(text[front.end() :] if front else text)
    seen: Counter[str] = Counter()
    for token, inline in pairwise(tokens):
        if token.type == "heading_open":
            # The anchors that GitHub and most site generators give to headings.
            words = "".join(part.content for part in inline.children or ())
            slug = re.sub(r"[^\w -]", "", words.lower()).replace(" ", "-")
            token.attrSet("id", f"{slug}-{seen[slug]}" if seen[slug] else slug)
            seen[slug] += 1
    markup = _PARSER.renderer.render(tokens, _PARSER.options, {})
    document = read_markup(f"<main>{markup}</main>", url)
    if front and (title := _TITLE.search(front[2])):
        document.fields.title = title[1].strip().strip("\"'")
    return document
