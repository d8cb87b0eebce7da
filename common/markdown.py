"""Markdown as the HTML that it stands for, alike in the index and in the stored copy."""

import re
from collections import Counter
from itertools import pairwise

from markdown_it import MarkdownIt

_PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
_FRONT_MATTER = re.compile(r"\s*(---|\+\+\+)[ \t]*\n(\w[\w-]* *[:=].*?)\n\1[ \t]*(?:\n|$)", re.S)
_TITLE = re.compile(r"^title *[:=](.*)", re.M | re.I)


def markdown_to_html(text: str) -> tuple[str, str]:
    """Return the HTML, which is as unsafe as any, and the front matter's title or ""."""
    text = text.replace("\r\n", "\n")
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
    title = front and _TITLE.search(front[2])
    markup = _PARSER.renderer.render(tokens, _PARSER.options, {})
    return markup, title[1].strip().strip("\"'") if title else ""
