"""Which URLs belong to a source, judged from the URL alone."""

import fnmatch
import re
from collections import Counter
from functools import lru_cache
from urllib.parse import unquote

from common.source import Source
from common.urls import folder_of, folder_url, host_and_port, origin_of

MAX_URL_CHARS = 2000
MAX_SEGMENTS = 40
MAX_REPEATS = 3

_SIGN_OUT = re.compile(
    r"(?:[/=?&_.-]|\bdo|\buser)(?:(?:log|sign)[-_]?(?:out|off)|end[-_]?session)"
    r"(?:\.\w+)?(?:$|[/?&;=])",
    re.I,
)


class Patterns:
    """A source's globs. Each may match the URL, its path, or the path below one of `folders`."""

    def __init__(self, include: list[str], exclude: list[str], folders: tuple[str, ...]) -> None:
        self._include = _any_of(tuple(include))
        self._exclude = _any_of(tuple(exclude))
        self._folders = folders

    def admit(self, url: str) -> bool:
        if not (self._include or self._exclude):
            return True
        names = {url, url[len(origin_of(url)) :]}
        names.update(url[len(folder) :] for folder in self._folders if url.startswith(folder))
        names.update([unquote(name) for name in names])
        if self._exclude and any(map(self._exclude.match, names)):
            return False
        return not self._include or any(map(self._include.match, names))


class Scope:
    def __init__(self, source: Source) -> None:
        rules = source.rules
        self._kind = rules.scope
        self._has_session = bool(source.sealed)
        self._crawled = source.kind == "site"
        if self._crawled:
            self._seeds = [source.seed, *source.redirects]
            self._folders = _folders(self._seeds)
        else:
            self._seeds = []
            is_folder = source.kind == "folder"
            self._folders = (folder_url(source.seed, rules.base_url),) if is_folder else ("",)
        self._hosts = {_authority(url) for url in self._seeds}
        self._domains = tuple({"." + _bare_host(url) for url in self._seeds})
        self.patterns = Patterns(rules.include, rules.exclude, self._folders)
        self._exclusions = Patterns([], rules.exclude, self._folders)

    def refusal(self, url: str) -> str | None:
        """Return the reason that keeps a normalised URL out, or None if it may be fetched.

        The seed may always be fetched, for its links; `patterns` says whether it is indexed.
        """
        if url in self._seeds:
            return None
        if not self._contains(url):
            return "out-of-scope"
        if not self.patterns.admit(url):
            return "excluded"
        if self._signs_out(url):
            return "sign-out"
        return "trap" if self._crawled and _looks_endless(url) else None

    def admits_sitemap(self, url: str) -> bool:
        """A sitemap may lie outside the seed's folder, but not outside its site."""
        if not url.startswith("http") or _looks_endless(url):
            return False
        return self._contains(url) or "." + _bare_host(url) in self._domains

    def admits_part(self, url: str) -> bool:
        """Scripts and their data lie outside a seed's folder as a rule, and often on a CDN."""
        return not self._signs_out(url) and self._exclusions.admit(url)

    def is_home(self, url: str) -> bool:
        """Is this the seed's origin, one that the seed redirects to, or a subdomain in scope?"""
        if any(origin_of(url) == origin_of(seed) for seed in self._seeds):
            return True
        ports = {80, 443, *(host_and_port(seed)[1] for seed in self._seeds)}
        return self._kind == "domain" and self._contains(url) and host_and_port(url)[1] in ports

    def _signs_out(self, url: str) -> bool:
        return self._has_session and bool(_SIGN_OUT.search(url, len(origin_of(url))))

    def _contains(self, url: str) -> bool:
        if self._kind == "folder" or not self._crawled:
            return url.startswith(self._folders)
        if not url.startswith("http"):
            return False
        if self._kind == "host":
            return _authority(url) in self._hosts
        return self._kind == "web" or ("." + host_and_port(url)[0]).endswith(self._domains)


@lru_cache(maxsize=256)  # Scopes are built often, and on the master's hub.
def _any_of(globs: tuple[str, ...]) -> re.Pattern[str] | None:
    # People write `drafts/` for all that lies in the folder.
    whole = (glob.removeprefix("./") + "*" * glob.endswith("/") for glob in globs)
    return re.compile("|".join(map(fnmatch.translate, whole))) if globs else None


def _authority(url: str) -> str:
    return origin_of(url).partition("://")[2]


def _bare_host(url: str) -> str:
    return host_and_port(url)[0].removeprefix("www.")


def _folders(chain: list[str]) -> tuple[str, ...]:
    """Return the folders of a seed and of the URLs that it redirects through."""
    last = chain[-1]
    folders = {folder_of(last)}
    for url in chain[:-1]:
        path, folder = url.partition("?")[0], folder_of(url)
        if path == last.partition("?")[0]:
            continue
        if path != folder and "." not in path[len(folder) :]:
            folder = path + "/"  # `/docs` redirected, so it named a folder, not a page in `/`.
        folders.add(folder)
        if _bare_host(url) == _bare_host(last):
            folders.add(origin_of(last) + folder[len(origin_of(url)) :])
    return tuple(sorted(folders))


def _looks_endless(url: str) -> bool:
    if len(url) > MAX_URL_CHARS:
        return True
    path, _, query = url.partition("?")
    segments = path.split("/")[3:]
    if len(segments) > MAX_SEGMENTS:
        return True
    parts = segments + query.split("&")
    if len(parts) - len(set(parts)) < MAX_REPEATS:
        return False
    # Numbers repeat in honest paths, such as dates and tile coordinates.
    return any(n > MAX_REPEATS and not part.isdigit() for part, n in Counter(parts).items())
