"""The child process that turns a stored page into safe HTML."""

import re
import resource
from contextlib import suppress
from html import escape, unescape
from urllib.parse import unquote

import nh3
from w3lib.encoding import html_to_unicode
from w3lib.html import get_base_url

from common.children import join_parent
from common.markup import close_xhtml_tags
from common.page import DEFINED_TERM, Fields, Page, inflate, unpack_fields
from common.urls import id_text, normalise, url_id
from web.stored.copy import Copy

MAX_MEMORY_BYTES = 1 << 30
MAX_MARKUP_BYTES = 8 << 20
MAX_TEXT_CHARS = 2_000_000
MAX_MARKED_CHARS = 200_000

_INLINE = {
    *("a", "abbr", "b", "bdi", "big", "cite", "code", "del", "dfn", "em", "i", "ins", "kbd", "q"),
    *("ruby", "s", "samp", "small", "span", "strike", "strong", "sub", "sup", "time", "tt", "u"),
    *("var", "wbr"),
}
_BLOCKS = {
    *("address", "article", "aside", "blockquote", "br", "caption", "center", "dd", "details"),
    *("div", "dl", "dt", "figcaption", "figure", "footer", "h1", "h2", "h3", "h4", "h5", "h6"),
    *("header", "hr", "img", "li", "nav", "ol", "p", "pre", "rp", "rt", "section", "summary"),
    *("table", "tbody", "td", "tfoot", "th", "thead", "tr", "ul"),
}
_UNSEEN = {"iframe", "noembed", "script", "select", "style", "svg", "template", "textarea", "title"}
_ATTRIBUTES = {
    "*": {"id", "lang", "dir", "title", "role", "hidden"},
    "a": {"href", "name"},
    "img": {"src", "alt"},
    "ol": {"start"},
    "td": {"colspan", "rowspan"},
    "th": {"colspan", "rowspan"},
}
_INLINE_IMAGE = re.compile(r"data:image/(?:png|gif|jpeg|webp)[;,]")
# These would hide their content, which is all that a reader without scripts or frames has.
_FALLBACK_TAG = re.compile(r"</?(?:noscript|noframes|frameset)\b[^<>]*>", re.I)
_LINKED_IMAGE = re.compile(r"<img\b(?![^<>]*data:image/)[^<>]*>", re.I)
_ALT = re.compile(r"""\salt=(["'])(.+?)\1""", re.I)
# Exact for what `nh3` and `_from_fields` write: a tag, an entity, or a run of plain text.
_PIECE = re.compile(r'</?(\w+)(?:[^>"]|"[^"]*")*+>|(&#?\w+;)|[^<&]+')


def render(page: Page, text_only: bool) -> Copy:
    fields = unpack_fields(page.fields)
    html = ""
    if not text_only and fields.filetype in ("html", "md") and page.length <= MAX_MARKUP_BYTES:
        html = _from_markup(page, fields)
    shortened = not html and len(fields.text) > MAX_TEXT_CHARS
    html = html or _from_fields(fields)
    return Copy(fields.title, fields.lang, html, shortened, *_visible(html))


def _from_markup(page: Page, fields: Fields) -> str:
    """Return "" if the markup lacks the page's text, as when a script wrote that."""
    content_type = page.headers.get("content-type", "")
    markup = html_to_unicode(content_type, inflate(page.body), url=page.url)[1]
    if fields.filetype == "md":
        from common.markdown import markdown_to_html  # Slow to load, and most sites have none.

        markup = markdown_to_html(markup)[0]
    elif content_type.startswith("text/plain"):  # An imported record.
        return ""
    markup = _FALLBACK_TAG.sub("", close_xhtml_tags(markup))
    markup = _LINKED_IMAGE.sub(_in_words, markup)
    base = page.url
    with suppress(ValueError):
        base = normalise(get_base_url(markup[:8192], page.url)) or page.url

    def vet(_tag: str, name: str, value: str) -> str | None:
        if name == "href":
            return _link(value.strip(), base, page.url)
        if name == "src":
            return value if _INLINE_IMAGE.match(value) else None
        if name == "role":
            return value if value in ("navigation", "img") else None
        return value

    html = nh3.clean(
        markup,
        tags=_INLINE | _BLOCKS,
        clean_content_tags=_UNSEEN,
        attributes=_ATTRIBUTES,
        attribute_filter=vet,
        url_schemes={"http", "https", "file", "data"},
        link_rel="noopener noreferrer nofollow",
    )
    return html if len(re.sub("<[^>]*>", "", html)) >= len(fields.text) // 2 else ""


def _in_words(image: re.Match[str]) -> str:
    """Stand in for an image, which a browser would otherwise draw as broken."""
    alt = _ALT.search(image[0])
    return f'<small role="img">{alt[2]}</small>' if alt else ""


def _link(href: str, base: str, page_url: str) -> str | None:
    target = normalise(href, base)
    if target is None:
        return None
    fragment = "".join(href.partition("#")[1:])
    if target == page_url:
        return fragment or "#"
    if not target.startswith("file:"):
        return target + fragment
    # Relative, so it leads to a stored copy beside this one, under any path prefix.
    file = target.partition("?")[0]
    return id_text(url_id(file + "index.html" if file.endswith("/") else file)) + fragment


def _from_fields(fields: Fields) -> str:
    text = fields.text[:MAX_TEXT_CHARS]
    pieces: list[str] = []
    done = 0

    def add_paragraphs(end: int) -> None:
        lines = text[done:end].splitlines()
        pieces.extend(f"<p>{escape(line, False)}</p>" for line in lines if line)

    for section in fields.sections:
        if not done <= section.start <= len(text):
            continue
        add_paragraphs(section.start)
        tag = "h6" if section.level == DEFINED_TERM else f"h{min(max(section.level, 1), 6)}"
        heading = escape(text[section.start : section.end] or section.label, False)
        anchor = f' id="{escape(unquote(section.anchor))}"' if section.anchor else ""
        pieces.append(f"<{tag}{anchor}>{heading}</{tag}>")
        done = section.end
    add_paragraphs(len(text))
    return "".join(pieces)


def _visible(html: str) -> tuple[str, list[tuple[int, int, int]]]:
    pieces, runs, size = [], [], 0
    for found in _PIECE.finditer(html):
        tag, entity = found.groups()
        if tag:
            piece = "" if tag in _INLINE else "\n"
        elif entity:
            piece = unescape(entity)
        else:
            piece = found[0][: MAX_MARKED_CHARS - size]
            if not piece.isspace():
                runs.append((size, size + len(piece), found.start()))
        pieces.append(piece)
        size += len(piece)
        if size >= MAX_MARKED_CHARS:
            break
    return "".join(pieces), runs


def _serve() -> None:
    channel = join_parent()
    with suppress(ValueError):  # macOS has no such limit.
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    with suppress(OSError):
        channel.send("")
        while True:
            channel.send(render(*channel.receive(tuple[Page, bool])))


if __name__ == "__main__":
    _serve()
