"""A page's main text, its sections and their anchors."""

import re
from urllib.parse import quote

from selectolax.lexbor import LexborNode

from common.page import DEFINED_TERM, Fields
from crawler.extract import furniture
from crawler.extract.document import Outline
from crawler.extract.furniture import LINK_END, OTHER_LINK, OWN_LINK

LEVELS = {"dt": DEFINED_TERM} | {f"h{level}": level for level in range(1, 7)}

# Put into the tree around each heading. The parser lets no NUL through, so a page cannot forge it.
_CUT = "\0"
_PLAIN_ANCHOR = re.compile(r"[\w.:-]*", re.A)


def main_fields(
    body: LexborNode, claims: list[tuple[LexborNode, str]], headings: list[LexborNode]
) -> Fields:
    """Read the text of a tree whose links are marked. The tree is spoilt afterwards."""
    root = furniture.main_part(body, claims)
    if root is body:
        _drop_site_name(headings)
    anchors = [_anchor(node) for node in headings]
    for number, node in enumerate(headings):
        node.insert_before(f"{_CUT}{number}{_CUT}")
        node.insert_after(_CUT + _CUT)
    # Texts alternate with labels: a heading's number before its text, and "" before any other.
    parts = root.text().split(_CUT)
    labels, texts = ["", *parts[1::2]], parts[::2]
    if root is body:
        kept = [
            text if label else furniture.without_rows(text, place == 0 and len(texts) > 1)
            for place, (label, text) in enumerate(zip(labels, texts, strict=True))
        ]
        if any(map(str.strip, kept)):  # A page of nothing but links keeps them.
            texts = kept

    outline = Outline()
    for label, marked in zip(labels, texts, strict=True):
        text = marked.replace(OWN_LINK, "").replace(OTHER_LINK, "").replace(LINK_END, "")
        if label:
            outline.open(text, LEVELS[headings[int(label)].tag or ""], anchors[int(label)])
        else:
            outline.add(text)
    fields = outline.fields()
    linked = " ".join(furniture.linked_text("".join(texts)).split())
    fields.linked_chars = min(len(fields.text), len(linked))
    return fields


def _drop_site_name(headings: list[LexborNode]) -> None:
    """Of two opening `<h1>`, one that is a link is the site's banner, and the other the title."""
    if [node.tag for node in headings[:2]] == ["h1", "h1"]:
        first, second = (node.text().strip() for node in headings[:2])
        is_link = first.startswith(OWN_LINK) and first.find(LINK_END) == len(first) - 1
        if is_link and OWN_LINK not in second and not headings[0].css_first("a[href*='#']"):
            headings[0].decompose(recursive=False)


def _anchor(heading: LexborNode) -> str:
    """Find the fragment that opens the page at a heading: on it, in it, or just before it."""
    name = heading.id or _name_inside(heading) or _name_before(heading)
    return name if _PLAIN_ANCHOR.fullmatch(name) else quote(name, safe="!$&'()*+,;=:@/?")


def _name_of(node: LexborNode) -> str:
    return node.id or (node.tag == "a" and node.attrs.get("name")) or ""


def _name_inside(heading: LexborNode) -> str:
    for node in heading.traverse():
        if name := _name_of(node):
            return name
    return ""


def _name_before(node: LexborNode) -> str:
    """Return the name of the part that `node` opens, or else of an empty anchor before it."""
    marker = ""
    for _ in range(12):
        if (before := node.prev) is not None:
            node = before
            if node.text().strip(" \t\n\f" + OWN_LINK + LINK_END):
                break
            if not marker and node.is_element_node:
                marker = _name_of(node)
        elif (parent := node.parent) is None or parent.tag in ("body", "main"):
            break
        elif parent.id:
            return parent.id
        else:
            node = parent
    return marker
