"""The rendering process: runs a page's scripts in Chromium, which has no network of its own.

Whatever the page asks for goes up to the parent, and so through the address guard.
"""

import shutil
import time
from contextlib import suppress

from playwright.sync_api import Browser, Error, Page, Playwright, Route, sync_playwright

from common.children import Channel, join_parent
from crawler.agent import USER_AGENT
from crawler.fetch.browsing import Rendered, Resource, Wanted

_ARGUMENTS = [
    # Requests that routing does not see, such as prefetches and WebRTC's, must find no way out.
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--js-flags=--max-old-space-size=512",
]
_QUIET_SECONDS = 0.5  # A page is done when neither its requests nor its text change for so long.
_BLANK_SECONDS = 3.0
_SETTLE_SECONDS = 12.0
_FEW_CHARS = 20


def _launch(playwright: Playwright) -> Browser:
    names = ("chromium", "chromium-browser", "google-chrome")
    # With none of these, Playwright uses the one that it installed.
    program = next(filter(None, map(shutil.which, names)), None)
    launch = playwright.chromium.launch
    try:
        return launch(executable_path=program, args=_ARGUMENTS, chromium_sandbox=True)
    except Error:
        # Containers seldom allow Chromium's own sandbox.
        return launch(executable_path=program, args=_ARGUMENTS)


class _Visit:
    def __init__(self, channel: Channel, document: Resource) -> None:
        self._channel = channel
        self._document: Resource | None = document
        self._url = document.url
        self._changed_at = 0.0
        self._departures: list[str] = []

    def render(self, browser: Browser) -> Rendered:
        with browser.new_context(user_agent=USER_AGENT, service_workers="block") as context:
            context.route("**/*", self._answer)
            page = context.new_page()
            try:
                # A page that tries to leave while it loads never reports that it has loaded.
                page.goto(self._url, wait_until="commit")
                self._settle(page)
                markup = page.content().encode(errors="replace")
            except Error as error:
                return Rendered(fault=f"The browser failed: {error.message.splitlines()[0][:150]}")
        return Rendered(markup, self._departures)

    def _settle(self, page: Page) -> None:
        started, size = time.monotonic(), -1
        while (now := time.monotonic()) - started < _SETTLE_SECONDS:
            if size != (size := page.evaluate("document.body?.innerText.length ?? 0")):
                self._changed_at = now
            if now - self._changed_at > (_QUIET_SECONDS if size > _FEW_CHARS else _BLANK_SECONDS):
                return
            page.wait_for_timeout(50)

    def _answer(self, route: Route) -> None:
        request = route.request
        resource = None
        if request.is_navigation_request():
            resource, self._document = self._document, None
            if resource is None:
                # "No content" leaves the page where it is. The crawl treats the move as a link.
                self._departures.append(request.url)
                resource = Resource(request.url, 204)
        elif request.resource_type == "stylesheet":
            resource = Resource(request.url, 200, "text/css")  # Some loaders give up on an error.
        elif request.method == "GET" and request.resource_type in ("script", "xhr", "fetch"):
            is_script = request.resource_type == "script"
            self._channel.send(Wanted(request.url, request.headers.get("accept", "*/*"), is_script))
            resource = self._channel.receive(Resource)
            self._changed_at = time.monotonic()
        with suppress(Error):  # The page may have closed meanwhile.
            if resource is None or not resource.status:
                route.abort()
                return
            headers = {"content-type": resource.content_type}
            headers["access-control-allow-origin"] = resource.shared_with
            route.fulfill(status=resource.status, headers=headers, body=resource.body)


def main() -> None:
    channel = join_parent()
    with sync_playwright() as playwright:
        try:
            browser = _launch(playwright)
        except Error:
            channel.send(
                "Chromium did not start. Install it, or run `playwright install chromium`."
            )
            return
        channel.send("")
        with suppress(OSError):
            while browser.is_connected():
                channel.send(_Visit(channel, channel.receive(Resource)).render(browser))


if __name__ == "__main__":
    main()
