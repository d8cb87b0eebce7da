"""One crawled cluster for the folder, further web nodes on it, and a browser."""

import contextlib

import pytest
from playwright.sync_api import expect, sync_playwright

from cli.ports import free_port
from tests.support.cluster import Api, Cluster
from tests.support.needs import need
from tests.support.site import Site
from tests.web.manual import READ_KEY, write_folder, write_manual

expect.set_options(timeout=20_000)


@pytest.fixture(scope="session")
def manual():
    with Site(write_manual()) as served:
        yield served


@pytest.fixture(scope="session")
def cluster(tmp_path_factory, manual):
    folder = tmp_path_factory.mktemp("web")
    with Cluster(folder, env={"SHOAL_READ_KEY": READ_KEY}) as started:
        assert started.post("/api/sources", {"url": manual.url}).ok
        started.cli("seed", write_folder(folder / "notes"), "--wait")
        started.wait_idle()
        yield started


@pytest.fixture
def web_node(cluster):
    """Start another web node, with settings and limits of its own."""
    with contextlib.ExitStack() as stack:

        def start(**settings):
            port = free_port()
            env = {f"SHOAL_{name.upper()}": value for name, value in settings.items()}
            api = Api(f"http://127.0.0.1:{port}", cluster.token)
            api.port, api.process = port, cluster.node("web", env=env | {"SHOAL_PORT": port})
            stack.enter_context(api.process)
            api.process.wait_until(lambda: answers(api), "the web node")
            return api

        yield start


def answers(api):
    with contextlib.suppress(OSError):
        return api.request("GET", "/widget.js", signed_in=False).ok


@pytest.fixture
def sign_in_required(cluster):
    assert cluster.request("PUT", "/api/sign-in", json={"required": True}).ok
    yield
    assert cluster.request("PUT", "/api/sign-in", json={"required": False}).ok


@pytest.fixture(scope="module")
def browser():
    program = need("chromium")
    with sync_playwright() as playwright:
        # Chromium's own look-ups of other hosts fail at once.
        rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
        yield playwright.chromium.launch(executable_path=program, args=[rules])


@pytest.fixture
def open_page(browser):
    """Open a page in a fresh profile. `page.problems` gathers script errors and policy breaches."""
    pages = []

    def open_one(url, **options):
        page = browser.new_page(**{"locale": "en-GB", **options})
        page.problems, page.requested = [], []
        page.on("pageerror", lambda error: page.problems.append(str(error)))
        page.on("dialog", lambda dialog: (page.problems.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda said: _note_breach(page, said.text))
        page.on("request", lambda request: page.requested.append(request.url))
        page.on("requestfailed", lambda request: print(request.url, request.failure))
        pages.append(page)
        page.goto(url)
        return page

    yield open_one
    for page in pages:
        page.close()
    assert [problem for page in pages for problem in page.problems] == []


def _note_breach(page, text):
    if "Content Security Policy" in text or "sandboxed" in text:
        page.problems.append(text)
