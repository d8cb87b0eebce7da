"""Rendering a page in the browser process, and fetching what its scripts ask for."""

import html
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import gevent
from msgspec import Struct

from common.children import Children
from common.errors import ShoalError
from common.page import MAX_BODY_BYTES
from common.scope import Scope
from common.urls import normalise
from crawler.extract.formats import HTML, format_of
from crawler.fetch.client import Client
from crawler.fetch.failures import FetchError
from crawler.pool.jobs import Job

_PAGE_SECONDS = 30.0
_MAX_REQUESTS = 200
_MAX_RESOURCE_BYTES = 16 << 20
_SCRIPT_CACHE_BYTES = 32 << 20


class Resource(Struct):
    url: str
    status: int = 0  # 0 if it was not fetched.
    content_type: str = ""
    body: bytes = b""
    shared_with: str = ""  # Its Access-Control-Allow-Origin.


class Wanted(Struct, tag=True):
    url: str
    accept: str
    is_script: bool


class Rendered(Struct, tag=True):
    markup: bytes = b""
    departures: list[str] = []  # Where its scripts and frames tried to go.
    fault: str = ""


def has_scripts(job: Job) -> bool:
    kind = format_of(job.url, job.headers.get("content-type", ""))
    return kind is HTML and not job.sitemap and b"<script" in job.body.lower()


class Browser(Children):
    def __init__(self) -> None:
        super().__init__("crawler.fetch.browser", 1)
        # The pages of a site share their scripts. By source, round and URL.
        self._scripts: dict[tuple[int, int, str], Resource] = {}

    def render(self, client: Client, job: Job, may_fetch: Callable[[str], bool]) -> Job:
        """Return the job with the page as its scripts leave it. Raises FetchError."""
        if find_spec("playwright") is None:
            cure = "Install shoal-search[render] and Chromium on the crawler's machine."
            raise FetchError("needs-javascript", cure)
        try:
            with self.lend() as child, gevent.Timeout(_PAGE_SECONDS):
                content_type = job.headers.get("content-type") or "text/html"
                child.channel.send(Resource(job.url, 200, content_type, job.body))
                requests = 0
                while isinstance(reply := child.channel.receive(_Reply), Wanted):
                    requests += 1
                    is_allowed = requests <= _MAX_REQUESTS
                    found = self._fetch(client, reply, may_fetch) if is_allowed else None
                    child.channel.send(found or Resource(reply.url))
        except gevent.Timeout as error:
            detail = f"Its scripts ran for over {_PAGE_SECONDS:.0f} seconds."
            raise FetchError("too-slow", detail) from error
        except ShoalError as error:
            raise FetchError("needs-javascript", str(error)) from error
        except OSError as error:
            raise FetchError("unreadable", "The browser crashed on it.") from error
        if reply.fault:
            raise FetchError("unreadable", reply.fault)
        links = "".join(f'<a href="{html.escape(url)}"></a>' for url in reply.departures)
        body = reply.markup + links.encode()
        if len(body) > MAX_BODY_BYTES:
            raise FetchError("too-large", f"Rendered, it is over {MAX_BODY_BYTES >> 20} MiB.")
        return Job(job.url, job.headers | {"content-type": "text/html; charset=utf-8"}, body)

    def _fetch(
        self, client: Client, wanted: Wanted, may_fetch: Callable[[str], bool]
    ) -> Resource | None:
        url, source = normalise(wanted.url), client.source
        if url is None or not url.startswith("http"):
            return None
        if (key := (source.id, source.round, url)) in self._scripts:
            return self._scripts[key]
        try:
            if not may_fetch(url):
                return None
            with client.follow(url, {"accept": wanted.accept}, may_fetch) as response:
                if response.status >= 500 or response.status == 429:
                    # Half a page must not replace a whole one.
                    raise FetchError("server-error", f"{url} answered {response.status}.")
                body = response.read(_MAX_RESOURCE_BYTES)
        except FetchError as error:
            is_outage = error.reason in ("server-error", "unreachable", "too-slow")
            if is_outage and Scope(source).is_home(url):
                raise
            return None
        if len(body) > _MAX_RESOURCE_BYTES:
            return None
        header = response.headers.get
        shared_with = header("access-control-allow-origin", "")
        resource = Resource(url, response.status, header("content-type", ""), body, shared_with)
        if wanted.is_script:
            self._scripts[key] = resource
            while sum(len(s.body) + 10_000 for s in self._scripts.values()) > _SCRIPT_CACHE_BYTES:
                del self._scripts[next(iter(self._scripts))]
        return resource


_Reply: Any = Wanted | Rendered
