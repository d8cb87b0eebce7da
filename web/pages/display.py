"""What the templates use to show crawled text, addresses, numbers and times."""

import re
import time
from urllib.parse import quote, unquote

from flask import Flask, request, url_for
from markupsafe import Markup

from common.messages.api import Hit, PageLink
from common.messages.crawl import REASONS
from web.context import caller
from web.pages.language import language, translate

THEMES = ("light", "dark")


def install(app: Flask) -> None:
    for helper in (language, theme, here, page_href, is_web, explain_reason):
        app.add_template_global(helper)
    app.add_template_global(translate, "_")
    app.add_template_global(caller, "visitor")  # Jinja has a `caller` of its own.
    for formatter in (split_snippet, readable, crumbs, site_name, number, moment):
        app.add_template_filter(formatter)


def theme() -> str:
    chosen = request.cookies.get("shoal-theme", "")
    return chosen if chosen in THEMES else "auto"


def here() -> str:
    """Return this page's path and query, for coming back to it. A form's target is no page."""
    if request.method != "GET":
        return "/admin/" if request.blueprint == "admin" else "/"
    query = request.environ["QUERY_STRING"]
    return quote(request.path) + (f"?{query}" if query else "")


def local_url(path: str, default: str) -> str:
    """Turn what `here` gave into a URL. Whatever it is, the URL stays on this site."""
    return request.script_root + (path if re.fullmatch(r"/(?![/\\])[!-~]*", path) else default)


def is_web(url: str) -> bool:
    return url.startswith(("http://", "https://"))


def page_href(page: Hit | PageLink, query: str = "", section_url: str = "") -> str:
    """Return where a click on a page leads: its own address if it has one, else its copy."""
    url = section_url or page.url
    if is_web(url):
        return url
    anchor = url.partition("#")[2]
    return url_for("stored.show", id=page.id, q=query or None, _anchor=anchor or None)


def explain_reason(reason: str) -> str:
    return translate(REASONS[reason][1]) if reason in REASONS else ""


def split_snippet(hit: Hit) -> tuple[Markup, Markup]:
    """Mark the snippet. If it opens with its section's heading, give that apart, to show once."""
    heading = hit.section.title if hit.section else ""
    cut = len(heading) if hit.snippet.startswith(heading + " ") else 0
    text = _marked(hit, cut, len(hit.snippet))
    if len(hit.snippet) > 60 and hit.snippet[-1] not in ".!?。！？…":
        text += "\N{NO-BREAK SPACE}…"
    return _marked(hit, 0, cut), text


def _marked(hit: Hit, done: int, stop: int) -> Markup:
    pieces = []
    for start, end in hit.marks:
        start, end = max(start, done), min(end, stop)
        if start < end:
            pieces += [hit.snippet[done:start], Markup("<mark>%s</mark>") % hit.snippet[start:end]]
            done = end
    return Markup("").join([*pieces, hit.snippet[done:stop]])


def readable(url: str) -> str:
    """Show `%E4%B8%AD` as `中`, unless that would reveal characters that can disguise a URL."""
    plain = unquote(url)
    return plain if plain.isprintable() and "\ufffd" not in plain else url


def crumbs(url: str) -> list[str]:
    """Return a URL's host, and then the steps of its path."""
    host, *steps = url.partition("://")[2].split("/")
    return [host if is_web(url) else site_name(host), *(readable(step) for step in steps if step)]


def site_name(host: str) -> str:
    """Leave out the hash that keeps two folders of one name apart."""
    return re.sub(r"^([^.]+)-h[0-9a-f]{8}$", r"\1", host)


def number(value: int) -> str:
    return f"{value:,}"


def moment(seconds: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(seconds))
