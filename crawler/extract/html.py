"""HTML: the largest cost of ingest, so text is taken in one call and not by a walk in Python."""

import re
from contextlib import suppress
from datetime import UTC, datetime

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from common.markup import close_xhtml_tags
from common.page import Fields
from common.urls import host_and_port, normalise, url_id
from crawler.agent import TOKEN
from crawler.extract.content import LEVELS, main_fields
from crawler.extract.document import BREAK, Document
from crawler.extract.furniture import LANDMARKS, LINK_END, OTHER_LINK, OWN_LINK, claim_of
from crawler.extract.links import MAX_ANCHOR_CHARS, Resolver
from crawler.extract.plain import decode

# A break goes before each tag that parts blocks, so that one call can take all of the text.
# Ruling the commonest inline tags out first makes the search twice as fast.
_BLOCK_TAG = re.compile(
    r"<(?!/span|span|/a>|a |/code|code)(?=/?(?i:a(?:rticle|side|ddress)"
    r"|b(?:r|lockquote|utton)|c(?:aption|enter)"
    r"|d(?:iv|[dlt]|etails)|f(?:igure|igcaption|ooter|orm|ieldset)|h(?:[1-6r]|eader)"
    r"|l(?:i|egend)|main|nav|o(?:l|ption)|p(?:re)?|s(?:ection|ummary)|t(?:[dhr]|able)|ul)[\s/>])",
    re.A,
)
_REFRESH = re.compile(r"\s*(\d+)[\d.]*\s*[;,\s]\s*(?:url\s*=\s*)?['\"]?([^'\"]+)", re.I | re.A)
_REFRESH_TAG = re.compile(r"=\W*refresh", re.I)
_NOSCRIPT = re.compile(r"<noscript.*?(?:</noscript|\Z)", re.I | re.S)
_LANGUAGE = re.compile(r"\s*([a-z]{2,3})(?![a-z])")
_PLACEHOLDER = re.compile(
    r"(?:loading|please wait|(?:正在)?加载中?"
    r"|.{0,60}(?:enable|requires?|启用) ?javascript.{0,60})?\W*",
    re.I,
)
_PERMALINK_MARKS = frozenset(("¶", "#", "§", "🔗", "⚓", "\uf0c1", "\u200b", "∞", "link"))
# What Sphinx and wikis put beside a heading. Such a link is followed, but is not text.
_TOOL_LABELS = frozenset(("[source]", "[docs]", "[edit]", "[源代码]", "[文档]", "[编辑]"))
_ELSEWHERE = ("http", "//", "mailto:")
_PAGE_RELATIONS = frozenset(
    ("canonical", "next", "prev", "up", "first", "last", "home", "index", "contents", "search")
)
_DATE_NAMES = ("article:modified_time", "dcterms.modified", "last-modified", "datemodified")
_NO_TEXT = (
    "script",
    "style",
    "svg",
    "select",
    "textarea",
    "noembed",
    "noframes",
    "title",
    "iframe",
)
_SPECIAL = frozenset((*_NO_TEXT, "meta", "base", "link", "frame", "noscript", "input"))
_MIN_NOSCRIPT_CHARS = 200  # Shorter ones only ask for JavaScript; longer ones stand in for it.


def read_html(body: bytes, url: str, content_type: str) -> Document:
    encoding, markup = decode(body, url, content_type)
    return read_markup(markup, url, encoding)


def read_markup(markup: str, url: str, encoding: str = "utf-8") -> Document:
    markup = close_xhtml_tags(markup.replace(BREAK, " "))
    tree = LexborHTMLParser(
        _BLOCK_TAG.sub(BREAK + "<", markup), options=LexborDocumentOptions.WO_EVENTS
    )
    found, claims, headings = _sort_elements(tree)

    bases = [href for node in found.get("base", ()) if (href := node.attrs.get("href"))]
    resolver = Resolver((bases and normalise(bases[0], url)) or url, encoding)
    document = Document(Fields("", ""))
    kinds = ((node.attrs.get("type") or "").lower() for node in found.get("input", ()))
    document.asks_password = "password" in kinds
    titles = [node.text() for node in found.get("title", ()) if not _inside(node, "svg")]
    date = _read_meta(found.get("meta", []), resolver, url, document)
    # An image in the head's `<noscript>` ends it early in the tree, but not for a browser.
    if document.refresh and not _REFRESH_TAG.search(_NOSCRIPT.sub("", markup)):
        document.shunned[document.refresh], document.refresh = "noscript", ""
    canonical = _read_relations(found.get("link", []), resolver, url, document)
    for node in (*found.get("frame", ()), *found.get("iframe", ())):
        if target := resolver.resolve(node.attrs.get("src") or ""):
            document.links.append((target, ""))

    for tag in _NO_TEXT:
        for node in found.get(tag, ()):
            node.decompose(recursive=False)
    _read_links(tree, resolver, document)
    for node in found.get("noscript", ()):
        if len(node.text(strip=True)) < _MIN_NOSCRIPT_CHARS:
            node.decompose(recursive=False)

    if tree.body is not None:
        document.fields = main_fields(tree.body, claims, headings)
    fields = document.fields
    fields.title = titles[0].strip() if titles else ""
    fields.date, fields.canonical = date, canonical
    root = tree.root.attributes if tree.root else {}
    if language := _LANGUAGE.match((root.get("lang") or root.get("xml:lang") or "").lower()):
        fields.lang = language[1]
    if "script" in found and "frame" not in found and len(fields.text) < 200:
        has_menu = any(text for _, text in document.links)
        document.needs_script = not has_menu and bool(_PLACEHOLDER.fullmatch(fields.text))
    return document


def _sort_elements(
    tree: LexborHTMLParser,
) -> tuple[dict[str, list[LexborNode]], list[tuple[LexborNode, str]], list[LexborNode]]:
    """Return the special elements by tag, those that may be furniture, and the headings."""
    found: dict[str, list[LexborNode]] = {}
    claims, headings = [], []
    # Each name in a selector costs a test of every element, so it names only the commonest.
    for node in tree.css(":not(span:not([hidden]),a,code,li,tr)"):
        tag = node.tag or ""
        if tag in LEVELS:
            headings.append(node)
        elif tag in _SPECIAL:
            found.setdefault(tag, []).append(node)
        elif ((named := node.attributes) or tag in LANDMARKS) and (claim := claim_of(tag, named)):
            claims.append((node, claim))
    return found, claims, headings


def _inside(node: LexborNode, tag: str) -> bool:
    parent = node.parent
    while parent is not None and parent.tag != tag:
        parent = parent.parent
    return parent is not None


def _is_edit_tab(node: LexborNode) -> bool:
    """MediaWiki writes `[edit]` within each heading, with the brackets outside the link."""
    return node.tag == "span" and "editsection" in (node.attrs.get("class") or "")


def _read_meta(nodes: list[LexborNode], resolver: Resolver, url: str, document: Document) -> int:
    """Note the robots rules and any refresh. Return the date that the page gives, or 0."""
    date = 0
    for node in nodes:
        attributes = node.attributes
        name = attributes.get("name") or attributes.get("property") or attributes.get("http-equiv")
        name = (name or attributes.get("itemprop") or "").strip().lower()
        content = attributes.get("content") or ""
        if name in ("robots", TOKEN):
            document.robots.append(content)
        elif name in _DATE_NAMES:
            with suppress(ValueError):
                moment = datetime.fromisoformat(content.strip())
                date = max(0, int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()))
        elif name == "refresh" and (refresh := _REFRESH.match(content)):
            target = resolver.resolve(refresh[2])
            if not target or target == url:
                continue
            if _inside(node, "noscript"):
                document.shunned[target] = "noscript"
            elif refresh[1].strip("0"):
                document.related.append(target)
            else:
                document.refresh = document.refresh or target
    return date


def _read_relations(
    nodes: list[LexborNode], resolver: Resolver, url: str, document: Document
) -> int:
    """Note the pages that `<link>` names. Return the id of the canonical one, or 0."""
    canonical = ""
    for node in nodes:
        attributes = node.attributes
        relations = (attributes.get("rel") or "").lower().split()
        # With a type, it is a feed or a search plug-in.
        if _PAGE_RELATIONS.isdisjoint(relations) or "html" not in (
            attributes.get("type") or "html"
        ):
            continue
        if not (target := resolver.resolve(attributes.get("href") or "")):
            continue
        if "canonical" not in relations:
            document.related.append(target)
        elif not canonical and host_and_port(target)[0] == host_and_port(url)[0]:
            canonical = target
    return url_id(canonical) if canonical and canonical != url else 0


def _read_links(tree: LexborHTMLParser, resolver: Resolver, document: Document) -> None:
    """Collect the links, mark them in the tree, and take permalink signs out of it."""
    resolve, links = resolver.resolve, document.links
    for node in tree.css("a[href],area[href]"):
        attributes = node.attributes
        href = attributes.get("href") or ""
        text = node.text_lexbor()
        if text in _TOOL_LABELS or (
            "#" in href and text.strip() in _PERMALINK_MARKS and (href[0] == "#" or len(text) < 4)
        ):
            node.decompose(recursive=False)
            text = ""
        else:
            node.insert_before(OTHER_LINK if href.startswith(_ELSEWHERE) else OWN_LINK)
            node.insert_after(LINK_END)
            if "section=" in href and (holder := node.parent) and _is_edit_tab(holder):
                holder.decompose(recursive=False)
        if not (target := resolve(href)):
            continue
        if "rel" in attributes and "nofollow" in (attributes["rel"] or "").lower():
            document.shunned[target] = "nofollow"
            continue
        if not (text := " ".join(text.split())):
            image = node.first_child
            labelled = image.attributes if image is not None and image.tag == "img" else attributes
            text = " ".join((labelled.get("alt") or "").split())
        links.append((target, text[:MAX_ANCHOR_CHARS]))
