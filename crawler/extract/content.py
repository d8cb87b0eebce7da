"""A page's main text and its sections, without the menus, sidebars and footers around them.

Three signs mark that furniture: landmarks (`<main>`, `<nav>`), names (`class="sidebar"`), and
rows of links with no words between them.
"""

import re
from functools import lru_cache
from urllib.parse import quote

from selectolax.lexbor import LexborNode

from common.page import DEFINED_TERM, Fields
from crawler.extract.document import BREAK, Outline

_HEADINGS = "h1,h2,h3,h4,h5,h6"
_LEVELS = {"dt": DEFINED_TERM} | {f"h{level}": level for level in range(1, 7)}
_MAIN = "main,[role=main]"
_SUSPECTS = "nav,aside,header,footer,dialog,button,div,ul,table,td,p,[role],[hidden]"
_ROLES = {
    "navigation": "nav", "menu": "nav", "menubar": "nav", "search": "nav", "banner": "header",
    "contentinfo": "footer", "complementary": "aside", "dialog": "dialog",
}  # fmt: skip
_MENU_NAME = re.compile(
    r"nav(?:bar|igation|header|footer|links?)?(?![a-z])|menu(?:bar)?(?![a-z])|side-?bar"
    r"|breadcrumb|(?<![a-z])(?:toc|head|header|masthead|banner|topbar|toolbar|pager|pagination"
    r"|skip|noprint|cookies?|consent|share|social)(?![a-z])"
)
_FOOTER_NAME = re.compile("footer|copyright")
_WORD_START = re.compile("(?<=[a-z])(?=[A-Z])")
_SHORT = 300  # Characters. Furniture that is not mostly links is no longer than this.
_LONGEST_FOOTER = 1500

# Marks that are put into the tree, and found again in its text. The parser lets no NUL through.
_HEADING, _HEADING_END = "\0<", "\0>"
_OWN_LINK, _OTHER_LINK, _LINK_END = "\x01", "\x02", "\x03"
_LINK = re.compile("[\x01\x02]([^\x01-\x03]*)\x03")
_GAP = r"[^\w\x01-\x03]*"
_ROW = rf"\f[^\w\x01-\x03\f]{{0,40}}+(?:[%s][^\x01-\x03]*+\x03{_GAP}){{3,}}(?=\f)"
_ROW_OF_LINKS = re.compile(_ROW % (_OWN_LINK + _OTHER_LINK))
# Further down, links to other sites are content: no page of this site would stand in for them.
_ROW_OF_OWN_LINKS = re.compile(_ROW % _OWN_LINK)


def main_fields(body: LexborNode) -> Fields:
    """Read the main text. The tree is spoilt afterwards."""
    mains = [node for node in body.css(_MAIN) if node.text_lexbor().strip()]
    root = mains[0] if len(mains) == 1 else body
    _remove_furniture(root, is_main=root is not body)
    headings = []
    for node in root.css(_HEADINGS + ",dt,a[href]"):
        tag = node.tag or ""
        if tag == "a":
            is_other = (node.attrs.get("href") or "").startswith(("http", "//", "mailto:"))
            node.insert_before(_OTHER_LINK if is_other else _OWN_LINK)
            node.insert_after(_LINK_END)
        else:
            headings.append((_LEVELS[tag], _anchor(node)))
            node.insert_before(_HEADING)
            node.insert_after(_HEADING_END)

    pieces = f">{BREAK}{root.text_lexbor()}{BREAK}".split("\0")
    if root is body:
        pieces = _without_menus(pieces)
    outline = Outline()
    upcoming = iter(headings)
    for piece in pieces:
        text = piece[1:].replace(_OWN_LINK, "").replace(_OTHER_LINK, "").replace(_LINK_END, "")
        if piece[0] == "<":
            outline.open(text, *next(upcoming))
        else:
            outline.add(text)
    fields = outline.fields()
    linked = " ".join(_LINK.findall("".join(pieces)))
    fields.linked_chars = min(len(fields.text), len(" ".join(linked.split())))
    return fields


def _without_menus(pieces: list[str]) -> list[str]:
    """Drop rows of links, unless they are all that the page has."""
    first = _ROW_OF_LINKS if len(pieces) > 1 else _ROW_OF_OWN_LINKS
    kept = [first.sub("", pieces[0])]
    kept += [
        _ROW_OF_OWN_LINKS.sub("", f">{BREAK}{piece[1:]}{BREAK}") if piece[0] == ">" else piece
        for piece in pieces[1:]
    ]
    return kept if any(piece[1:].strip() for piece in kept) else pieces


def _remove_furniture(root: LexborNode, is_main: bool) -> None:
    suspects = []
    for node in root.css(_SUSPECTS):
        attributes = node.attributes
        kind = _kind(node.tag, *attributes.items())
        if kind and node.mem_id != root.mem_id:
            suspects.append((node, kind))
    if not suspects:
        return
    left = _weight(root)
    for node, kind in suspects:
        if not _is_under(node, root):
            continue  # It went with a part around it.
        weight = _weight(node)
        if (weight < left or kind == "nav") and _is_furniture(node, kind, weight, left, is_main):
            left -= weight
            node.insert_before(BREAK if node.tag != "span" else "")
            node.decompose(recursive=False)


@lru_cache(maxsize=4096)
def _kind(tag: str | None, *attributes: tuple[str, str | None]) -> str:
    """Say what an element claims to be: a landmark, "named", "named-footer", or "" for content."""
    values = dict(attributes)
    if tag in ("nav", "aside", "header", "footer", "dialog"):
        return tag
    if role := _ROLES.get(values.get("role") or ""):
        return role
    if tag == "button" or "hidden" in values:
        return "" if "aria-expanded" in values or values.get("role") == "tabpanel" else "named"
    name = _WORD_START.sub("-", f"{values.get('class') or ''} {values.get('id') or ''}").lower()
    if _MENU_NAME.search(name):
        return "named"
    return "named-footer" if _FOOTER_NAME.search(name) else ""


def _is_furniture(node: LexborNode, kind: str, weight: int, left: int, is_main: bool) -> bool:
    if kind in ("nav", "dialog"):
        # An unclosed `<nav>` takes in the whole page.
        return weight < left or _is_mostly_links(node, weight)
    if node.css_first("h1,article," + _MAIN) is not None:
        return False
    if kind in ("footer", "named-footer"):
        return weight <= _LONGEST_FOOTER or _is_mostly_links(node, weight)
    if kind in ("header", "aside"):
        # Within the content, these are its title and its notes.
        is_outside = not is_main and not _within_content(node)
        if is_outside and (kind == "aside" or node.css_first(_HEADINGS) is None):
            return weight <= max(_LONGEST_FOOTER, left // 2) or _is_mostly_links(node, weight)
        return node.css_first(_HEADINGS) is None and _is_mostly_links(node, weight)
    # A name is only a hint: `id="menu"` may hold a restaurant's, and "sidebar" a long note.
    if _is_mostly_links(node, weight):
        return True
    return weight <= _SHORT and not is_main and node.css_first(_HEADINGS + ",pre") is None


def _weight(node: LexborNode) -> int:
    return len(node.text(strip=True))


def _is_mostly_links(node: LexborNode, weight: int) -> bool:
    return 2 * sum(map(_weight, node.css("a[href]"))) >= weight


def _is_under(node: LexborNode | None, root: LexborNode) -> bool:
    while node is not None and node.mem_id != root.mem_id:
        node = node.parent
    return node is not None


def _within_content(node: LexborNode | None) -> bool:
    while node is not None and node.tag not in ("article", "section"):
        node = node.parent
    return node is not None


def _anchor(heading: LexborNode) -> str:
    """Find the fragment that opens the page at a heading: on it, in it, or just before it."""
    name = heading.id
    if not name and (inner := heading.css_first("[id],a[name]")) is not None:
        name = inner.id or inner.attrs.get("name")
    return quote(name or _name_before(heading), safe="!$&'()*+,;=:@/?")


def _name_before(node: LexborNode) -> str:
    """Return the name of the part that `node` opens, or else of an empty anchor before it."""
    marker = ""
    for _ in range(12):
        if (before := node.prev) is not None:
            node = before
            if node.text_lexbor().strip() or (node.is_text_node and node.text().strip()):
                break
            if not marker and node.is_element_node:
                marker = node.id or (node.tag == "a" and node.attrs.get("name")) or ""
        elif (parent := node.parent) is None or parent.tag in ("body", "main"):
            break
        elif parent.id:
            return parent.id
        else:
            node = parent
    return marker
