"""The keys behind `site:`, `filetype:` and `lang:`, for a page and for a query."""

import functools
import re
from urllib.parse import unquote

from common.text.keys import filter_key
from common.text.scan import HAN, HANGUL, KANA

MAX_PATH_STEPS = 16
_SAME_TYPE = {"htm": "html", "xhtml": "html", "markdown": "md", "text": "txt"}
_SCRIPTS = [
    ("ja", re.compile(f"[{KANA}]")),
    ("ko", re.compile(f"[{HANGUL}]")),
    ("zh", re.compile(f"[{HAN}]")),
    ("ru", re.compile("[а-я]")),
]
_ENGLISH = re.compile(r"\b(?:the|and|of|to|is|with|for)\b", re.IGNORECASE)


def host_and_path(url: str) -> tuple[str, str]:
    """Split an address, with or without a scheme. The path has no query and no outer slashes."""
    host, _, path = url.split("://", 1)[-1].partition("/")
    return host.lower(), unquote(path.partition("?")[0]).strip("/").lower()


@functools.lru_cache(maxsize=1024)
def _folder_keys(host: str, folder: str) -> list[int]:
    name = re.sub(r":\d+$", "", host)
    labels = name.split(".")
    hosts = {host, *(".".join(labels[first:]) for first in range(len(labels)))}
    steps = folder.split("/")[:MAX_PATH_STEPS] if folder else []
    paths = ["/".join(steps[: last + 1]) for last in range(len(steps))]
    return [filter_key("host", h) for h in hosts] + [filter_key("path", p) for p in paths]


def site_keys_of_page(url: str) -> list[int]:
    """A page is in its host, with or without the port, each domain above, and each folder."""
    host, path = host_and_path(url)
    return [*_folder_keys(host, path.rpartition("/")[0]), filter_key("path", path)]


def site_keys_of_query(site: str) -> list[int]:
    """Return the keys that a page must all have to be in `host/path`."""
    host, path = host_and_path(site.partition("#")[0].rstrip("*"))
    host = host.lstrip("*.")
    if not host.isascii():
        labels = host.split(".")
        host = ".".join(
            x if x.isascii() else "xn--" + x.encode("punycode").decode() for x in labels
        )
    return [filter_key(name, value) for name, value in (("host", host), ("path", path)) if value]


@functools.lru_cache(maxsize=256)
def filetype_key(filetype: str) -> int:
    name = filetype.lower().lstrip(".")
    return filter_key("filetype", _SAME_TYPE.get(name, name))


@functools.lru_cache(maxsize=256)
def lang_key(lang: str) -> int:
    return filter_key("lang", re.split("[-_]", lang.lower())[0])


def guess_lang(text: str) -> str:
    """Name the language of a page that declares none, where its opening makes that plain."""
    sample = text[:600]
    if not sample.isascii():
        for lang, letters in _SCRIPTS:
            if 10 * len(letters.findall(sample)) > len(sample):
                return lang
    return "en" if _ENGLISH.search(sample) else ""
