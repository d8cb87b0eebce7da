"""Telling a page's menus, sidebars and footers from its content.

Three signs mark such furniture: landmarks (`<nav>`), names (`class="sidebar"`), and rows of
links with no words between them. A site is never consulted, only the page.
"""

import re
from functools import lru_cache

from selectolax.lexbor import LexborNode

from crawler.extract.document import BREAK

# Put into the tree around each link, and found again in its text.
OWN_LINK, OTHER_LINK, LINK_END = "\x01", "\x02", "\x03"
_BETWEEN_LINKS = re.compile("\x03[^\x01-\x03]*+[\x01\x02]")
_ROW = r"\f[^\w\x01-\x03\f]{0,40}+(?:[%s][^\x01-\x03]*+\x03[^\w\x01-\x03]*){3,}(?=\f)"
_ROW_OF_LINKS = re.compile(_ROW % (OWN_LINK + OTHER_LINK))
# Further down, links to other sites are content: no page of this site would stand in for them.
_ROW_OF_OWN_LINKS = re.compile(_ROW % OWN_LINK)

LANDMARKS = ("main", "nav", "aside", "header", "footer", "dialog", "button")
_ROLES = {
    "main": "main", "navigation": "nav", "menu": "nav", "menubar": "nav", "search": "nav",
    "banner": "header", "contentinfo": "footer", "complementary": "aside", "dialog": "dialog",
}  # fmt: skip
_NAMED_TAGS = frozenset(("div", "ul", "ol", "table", "td", "p"))
_MENU_NAME = re.compile(
    r"nav(?:bar|igation|header|footer|links?)?(?![a-z])|menu(?:bar)?(?![a-z])|side-?bar"
    r"|breadcrumb|(?<![a-z])(?:toc|head|header|masthead|banner|topbar|toolbar|pager|pagination"
    r"|skip|noprint|cookies?|consent|share|social)(?![a-z])"
)
_FOOTER_NAME = re.compile("footer|copyright")
# Both, less their word boundaries. Most ids are new to the cache, and this is the quicker test.
_ANY_NAME = re.compile(re.sub(r"\(\?<?!.*?\)", "", f"{_MENU_NAME.pattern}|{_FOOTER_NAME.pattern}"))
# A `card-header` or a `menu-item` belongs to a piece of content, unless it is only links.
_PART_NAME = re.compile(
    r"(?<![a-z])(?:card|panel|table|item|accordion|section|post|entry|article|blockquote|recipe)"
)
_WORD_START = re.compile("(?<=[a-z])(?=[A-Z])")
_HEADINGS = "h1,h2,h3,h4,h5,h6"
# In bytes other than spaces: the most that furniture holds, unless it is mostly links.
_SHORT, _LONGEST_FOOTER = 300, 1500
_BLANKS = b" \t\n\f\x01\x02\x03"


def claim_of(tag: str, attributes: dict[str, str | None]) -> str:
    """Say what an element claims to be: a landmark, a "hint" or "weak hint" of one, or ""."""
    if role := _ROLES.get(attributes.get("role") or ""):
        return role
    if tag == "button" and attributes.get("type") == "submit":
        return "nav"  # Such as a wiki's "Edit" under each section.
    if tag == "button" or "hidden" in attributes:
        # An accordion's questions and a tab's panel are content.
        is_content = "aria-expanded" in attributes or attributes.get("role") == "tabpanel"
        return "" if is_content else "hint"
    if tag in LANDMARKS:
        return "" if tag == "aside" and "role" in attributes else tag  # Such as a footnote.
    if tag not in _NAMED_TAGS:
        return ""
    return _claim_of_name(attributes.get("class")) or _claim_of_name(attributes.get("id"))


@lru_cache(maxsize=4096)
def _claim_of_name(name: str | None) -> str:
    if not (name and _ANY_NAME.search(name[:200].lower())):
        return ""
    name = _WORD_START.sub("-", name[:200]).lower()
    claim = "hint" if _MENU_NAME.search(name) else "footer" if _FOOTER_NAME.search(name) else ""
    return "weak hint" if claim and _PART_NAME.search(name) else claim


def main_part(body: LexborNode, claims: list[tuple[LexborNode, str]]) -> LexborNode:
    """Return the element that holds the content, having taken the furniture out of it."""
    mains = [node for node, claim in claims if claim == "main" and _weight(node.text_lexbor())]
    # One may lie within another; several side by side are all content.
    root = mains[0] if mains and all(_is_under(node, mains[0]) for node in mains) else body
    left = 0
    for node, claim in claims:
        if claim == "main" or node.mem_id == root.mem_id or not _is_under(node, root):
            continue
        left = left or _weight(root.text())
        text = node.text_lexbor()
        weight = _weight(text)
        if weight and _is_furniture(node, claim, text, weight, left, root is not body):
            left -= weight
            node.decompose(recursive=False)
    return root


def without_rows(text: str, is_top: bool) -> str:
    """Drop rows of links. `is_top` says that the text comes before the page's first heading."""
    if text.count(LINK_END) < 3:
        return text
    return (_ROW_OF_LINKS if is_top else _ROW_OF_OWN_LINKS).sub("", BREAK + text + BREAK)


def linked_text(text: str) -> str:
    """Return the part of a marked text that lies inside links."""
    return _BETWEEN_LINKS.sub(" ", LINK_END + text + OWN_LINK).replace(LINK_END, "")


def _is_furniture(
    node: LexborNode, claim: str, text: str, weight: int, left: int, in_main: bool
) -> bool:
    is_links = 2 * _weight(linked_text(text)) >= weight
    if claim in ("nav", "dialog"):
        return weight < left or is_links  # An unclosed `<nav>` takes in the whole page.
    if weight >= left:
        return False
    if claim == "footer":
        suspect, content_signs = is_links or weight <= _LONGEST_FOOTER, "h1"
    elif claim.endswith("hint"):
        # `id="menu"` may hold a restaurant's, and "sidebar" a long note.
        suspect = is_links or (claim == "hint" and weight <= _SHORT and not in_main)
        content_signs = "h1" if is_links else _HEADINGS + ",pre"
    else:
        # Within the content, a header is its title and an aside is one of its notes.
        is_outside = not in_main and not _within_content(node)
        suspect = is_links or (is_outside and weight <= max(_LONGEST_FOOTER, left // 2))
        content_signs = "h1" if is_outside and claim == "aside" else _HEADINGS
    return suspect and node.css_first(content_signs + ",article,main,[role=main]") is None


def _weight(text: str) -> int:
    return len(text.encode().translate(None, _BLANKS))


def _is_under(node: LexborNode | None, root: LexborNode) -> bool:
    wanted = root.mem_id
    while node is not None and node.mem_id != wanted:
        node = node.parent
    return node is not None


def _within_content(node: LexborNode | None) -> bool:
    while node is not None and node.tag not in ("article", "section"):
        node = node.parent
    return node is not None
