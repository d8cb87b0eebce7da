"""Crawled and typed markup stays text, and a stored copy runs and requests nothing."""

from html import escape
from urllib.parse import quote, urlencode

import pytest
from playwright.sync_api import expect

from tests.support.site import Site
from tests.web.manual import first_id

MARKUP = (
    "\"'></title></textarea><img class=planted src=x onerror=alert(1)><script>alert(2)</script>"
)
CONTROLS = "\x1b]0;owned\x07\x1b[31m[red]"
PATH = "/" + quote(MARKUP, safe="") + ".html"


@pytest.fixture(scope="module")
def hostile(cluster):
    text = escape(MARKUP)
    with Site() as site:
        outside = f"{site.origin}/outside"
        site.routes["/"] = (
            f'<title>Door {text}</title><p>Way in</p><a href="{PATH}">kraken {text}</a>'
            f'<a href="/missing{PATH}">lost</a>'
        )
        site.routes[PATH] = f"""<!doctype html><html lang="{text}">
            <title>kraken {text}{CONTROLS}</title><meta http-equiv=refresh content="9;{outside}">
            <link rel=stylesheet href={outside}><style>@import "{outside}";</style>
            <body onload=alert(3) background={outside}><script>fetch("{outside}"); alert(4)</script>
            <h1>Sea</h1><p>Calm.</p><h2 id="{text}">kraken {text}</h2><p>kraken {text}{CONTROLS}</p>
            <img src={outside} srcset="{outside} 2x" onerror=alert(5)>
            <object data={outside}></object><video poster={outside} src={outside}></video>
            <iframe srcdoc="<script>alert(6)</script>"></iframe>
            <svg onload=alert(7)><image href="{outside}"/></svg>
            <p style="background: url({outside})" class="planted" title='a > "b" kraken'>Styled</p>
            <a href=" JaVa&#9;script:alert(8)" ping={outside}>bait</a>
            <form action={outside}><input type=password autofocus onfocus=alert(9)></form>
            <noscript><p title="</noscript><img class=planted src={outside}>"></noscript>
            <math><mtext><table><mglyph><style><img class=planted src={outside}></style>"""
        assert cluster.post("/api/sources", {"url": site.url, "exclude": ["*outside*"]}).ok
        cluster.wait_idle()
        yield site
        cluster.post("/api/remove", {"target": site.url})
        cluster.wait_idle()


def test_markup_is_shown_as_text_on_every_page(cluster, hostile, open_page):
    page = open_page(f"{cluster.url}/admin/sign-in#{cluster.token}")
    expect(page).to_have_url(f"{cluster.url}/admin/")
    (source,) = [s["id"] for s in cluster.status()["sources"] if s["seed"] == hostile.url]
    tuning = {"synonyms": [[MARKUP, "a,b"]], "pins": {MARKUP: [hostile.origin + PATH]}}
    assert cluster.request("PUT", "/api/tuning", json=tuning).ok
    for _ in range(5):
        cluster.search(MARKUP)
    try:
        for path in [
            "/?q=kraken",
            "/?" + urlencode({"q": MARKUP}),
            "/?" + urlencode({"q": f"krakken +qqq {MARKUP}"}),
            f"/copy/{first_id(cluster, 'kraken sea')}?" + urlencode({"q": MARKUP}),
            f"/admin/sources/{source}/urls/not-found",
            "/admin/why?" + urlencode({"url": hostile.origin + PATH}),
            "/admin/queries",
            "/admin/tuning",
        ]:
            page.goto(cluster.url + path)
            assert "<script>alert(2)</script>" in page.locator("main").text_content(), path
            assert page.locator(".planted, body script").count() == 0, path
        page.get_by_role("button", name="Save").click()
        expect(page.get_by_text("Saved.")).to_be_visible()
        assert cluster.get("/api/tuning").json()["synonyms"] == tuning["synonyms"]
    finally:
        cluster.request("PUT", "/api/tuning", json={})

    page.goto(cluster.url)
    page.get_by_role("combobox").fill(f"kraken {MARKUP[1:]} krak")
    expect(page.locator(".hit").first).to_contain_text(MARKUP)
    assert page.locator(".planted").count() == 0


def test_markup_is_text_in_the_widget(hostile, web_node, site, open_page):
    node = web_node(origins="*")
    site.routes["/"] = f'<body><script src="{node.url}/widget.js"></script>'
    page = open_page(site.url)
    page.get_by_role("searchbox").fill("kraken")
    expect(page.get_by_role("link").first).to_contain_text(MARKUP)
    assert page.locator(".planted").count() == 0


@pytest.mark.parametrize("bypass_csp", [False, True], ids=["both guards", "the sanitiser alone"])
def test_a_stored_copy_runs_nothing_and_requests_nothing(cluster, hostile, open_page, bypass_csp):
    url = f"{cluster.url}/copy/{first_id(cluster, 'kraken sea')}?q=kraken"
    page = open_page(url, bypass_csp=bypass_csp)
    page.get_by_role("article").get_by_text("bait").click()
    expect(page.locator(".crawled mark")).to_have_count(2)
    assert page.locator(".crawled :is([class], [style], [src], [href], form, input)").count() == 0
    assert page.url == url
    assert [other for other in page.requested if "/static/" not in other] == [url]
    assert "/outside" not in hostile.paths


def test_the_original_can_only_be_saved(cluster, hostile):
    path = f"/copy/{first_id(cluster, 'kraken sea')}"
    policy = cluster.get(path).headers["Content-Security-Policy"]
    assert "sandbox" in policy
    assert "script" not in policy
    original = cluster.get(path + "/original")
    assert original.content.decode() == hostile.routes[PATH]
    assert original.headers["Content-Type"] == "application/octet-stream"
    assert original.headers["Content-Disposition"].startswith("attachment; filename*=UTF-8''%22")


def test_the_terminal_gets_no_control_sequences(cluster, hostile):
    found = cluster.cli("search", "kraken", CONTROLS, env={"FORCE_COLOR": "1"}).stdout
    assert "[red]" in found
    assert "\x1b]0" not in found
    assert "\x07" not in found
