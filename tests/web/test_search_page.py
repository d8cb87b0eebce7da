"""The search page and the search box for other sites, in a browser."""

import re
import signal

import psutil
import pytest
from playwright.sync_api import expect

from tests.web.manual import READ_KEY


def titles(page):
    return page.locator(".hit h2")


def compose(page, text):
    """Put text in the focused box as an input method does, not yet committed."""
    change = {"text": text, "selectionStart": len(text), "selectionEnd": len(text)}
    page.context.new_cdp_session(page).send("Input.imeSetComposition", change)


def test_results_come_as_you_type_and_back_undoes_each_search(cluster, open_page):
    page = open_page(cluster.url)
    box = page.get_by_role("combobox")
    box.press_sequentially("lighth", delay=100)
    expect(titles(page)).to_have_text(["Mirrored handbook"])
    page.get_by_role("option", name="lighthouse").first.click()
    expect(page).to_have_url(f"{cluster.url}/?q=lighthouse")
    box.fill("albatr")
    expect(titles(page)).to_have_text(["Field notes"])
    expect(titles(open_page(page.url))).to_have_text(["Field notes"])

    page.go_back()
    expect(box).to_have_value("lighthouse")
    expect(titles(page)).to_have_text(["Mirrored handbook"])
    page.go_back()
    expect(page.get_by_text("Search tips")).to_be_visible()
    assert [url for url in page.requested if not url.startswith(cluster.url)] == []


def test_the_keyboard_reaches_everything(cluster, manual, open_page):
    page = open_page(cluster.url)
    box = page.get_by_role("combobox")
    expect(box).to_be_focused()
    page.keyboard.type("harb")
    expect(page.get_by_role("option").first).to_have_text("harbour")
    page.keyboard.press("ArrowDown")
    expect(box).to_have_value("harbour")
    page.keyboard.press("ArrowUp")
    expect(box).to_have_value("harb")
    page.keyboard.press("Escape")
    expect(page.get_by_role("option")).to_have_count(0)
    page.goto(f"{cluster.url}/?q=harbour")
    for key in ("j", "ArrowDown", "j", "k"):
        page.keyboard.press(key)
    expect(titles(page).nth(1).locator("a")).to_be_focused()
    page.keyboard.press("/")
    page.keyboard.type("quota\n")
    expect(titles(page)).to_have_text(["Storage guide"])
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page).to_have_url(manual.url + "quotas.html")


def test_enter_while_composing_neither_searches_nor_navigates(cluster, open_page):
    page = open_page(cluster.url)
    page.get_by_role("combobox").focus()
    compose(page, "beifen")
    page.keyboard.press("Enter")
    page.wait_for_timeout(300)
    assert page.url == cluster.url + "/"
    page.keyboard.insert_text("备份")
    expect(titles(page)).to_have_text(["备份指南"])
    assert not [url for url in page.requested if "beifen" in url]


def test_it_all_works_without_javascript(cluster, manual, open_page):
    page = open_page(cluster.url, java_script_enabled=False)

    def search(query):
        page.get_by_role("searchbox").fill(query)
        page.keyboard.press("Enter")

    search("harbour")
    expect(page.locator(".count")).to_contain_text("25 results")
    seen = titles(page).all_inner_texts()
    for number in (2, 3):
        page.get_by_role("link", name="Next").click()
        expect(page.locator("[aria-current=page]")).to_have_text(str(number))
        seen += titles(page).all_inner_texts()
    assert len(set(seen)) == len(seen) == 25

    page.locator(".filters").get_by_role("link", name="中文 1").click()
    expect(titles(page)).to_have_text(["备份指南"])
    page.locator(".filters").get_by_role("link", name="中文 1").click()
    expect(titles(page)).to_have_count(10)

    search("lighthuose")
    expect(page.locator(".spelling")).to_contain_text("Showing results for lighthouse")
    page.get_by_text("1 duplicate").click()
    expect(page.locator(".duplicates a")).to_contain_text("handbook.html")
    search("capacity planning")
    page.get_by_text("Why this result").first.click()
    parts = [float(text) for text in page.locator(".why[open] dd").all_inner_texts()]
    assert sum(parts[:3]) == pytest.approx(parts[3], abs=0.02)

    page.get_by_role("link", name="Admin").click()
    page.get_by_label("Admin token").fill(cluster.token)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name=manual.url)).to_be_visible()


def test_language_and_theme_follow_the_browser_until_chosen(cluster, open_page):
    phone = {"width": 340, "height": 700}
    page = open_page(
        f"{cluster.url}/?q=harbour", locale="zh-CN", color_scheme="dark", viewport=phone
    )
    expect(page.locator(".count")).to_contain_text("25 条结果")
    expect(page.locator("body")).to_have_css("background-color", "rgb(17, 24, 27)")
    assert page.evaluate("document.documentElement.scrollWidth") <= phone["width"]
    page.get_by_role("link", name="浅色").click()
    page.get_by_role("link", name="English").last.click()
    expect(page.locator(".count")).to_contain_text("25 results")
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")


@pytest.mark.parametrize(
    "query",
    ["q=%22unclosed", "q=site:", "q=-", "q=()", "q=😀", "q=", "q=%ff%00", "q=" + "长" * 1500]
    + [f"q=harbour&page={page}" for page in ("0", "x", "9", "9" * 30)],
    ids=lambda query: ascii(query[:20]),
)
def test_nothing_typed_is_an_error(cluster, query):
    reply = cluster.get(f"/?{query}")
    assert reply.status_code == 200
    assert 'id="results"' in reply.text


def test_a_partial_answer_says_so(cluster):
    (slave,) = map(psutil.Process, cluster.pids()["slave"])
    slave.send_signal(signal.SIGSTOP)
    try:
        assert "some results may be missing" in cluster.get("/", q="harbour").text
    finally:
        slave.send_signal(signal.SIGCONT)
        cluster.wait_until(lambda: not cluster.search("harbour")["partial"], "a whole answer")
        cluster.wait_idle()


def test_tuning_applies_at_once_and_queries_are_counted(cluster, manual, open_page):
    page = open_page(f"{cluster.url}/admin/sign-in?next=/admin/tuning#{cluster.token}")
    page.get_by_label("Synonyms").fill("beacon")
    page.get_by_label("Pinned results").fill(f"harbour = {manual.url}quotas.html")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_contain_text("Synonyms, line 1")
    page.get_by_label("Synonyms").fill("\nbeacon，lighthouse\n")
    page.get_by_label("Chinese dictionary").fill("云原生 3 n")
    page.get_by_role("button", name="Save").click()
    try:
        expect(page.get_by_label("Chinese dictionary")).to_have_value("云原生\n")
        page.goto(f"{cluster.url}/?q=beacon")
        expect(titles(page)).to_have_text(["Mirrored handbook"])
        page.goto(f"{cluster.url}/?q=harbour")
        expect(page.locator(".hit").first).to_contain_text(re.compile(r"Storage guide\s+Pinned"))
    finally:
        cluster.request("PUT", "/api/tuning", json={})
    with page.expect_response("**/api/suggest?q=qqqzzz"):
        page.get_by_role("combobox").fill("qqqzzz")
    expect(page.get_by_role("heading", name="No page matches qqqzzz")).to_be_visible()
    with page.expect_response("**/api/search?q=qqqzzz*"):
        page.keyboard.press("Tab")
    page.goto(f"{cluster.url}/admin/queries")
    expect(page.locator(".card", has_text="no results")).to_contain_text("qqqzzz")
    expect(page.get_by_text("counted for 30 days")).to_be_visible()


def test_the_widget_works_on_allowed_origins_alone(web_node, manual, site, open_page):
    node = web_node(origins=site.origin)
    site.routes["/"] = f'<!doctype html><body><script src="{node.url}/widget.js" async></script>'
    page = open_page(site.url)
    page.get_by_role("searchbox").focus()
    compose(page, "beifen")
    page.keyboard.press("Enter")
    page.keyboard.insert_text("保存")
    expect(page.locator("mark")).to_have_text(["保存"])  # It follows an emoji.
    assert not [url for url in page.requested if "beifen" in url]
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page).to_have_url(manual.url + "backup.html")

    page.goto(site.url.replace("127.0.0.1", "localhost"))
    page.get_by_role("searchbox").fill("harbour")
    expect(page.get_by_text("Search is unavailable here")).to_be_visible()


@pytest.mark.usefixtures("sign_in_required")
def test_the_widget_can_carry_the_read_key(web_node, site, open_page):
    node = web_node(origins=site.origin)
    site.routes["/"] = f'<body><script src="{node.url}/widget.js" data-key="{READ_KEY}"></script>'
    page = open_page(site.url)
    page.get_by_role("searchbox").fill("albatross")
    expect(page.get_by_role("link", name="Field notes")).to_have_attribute(
        "href", re.compile("copy")
    )
