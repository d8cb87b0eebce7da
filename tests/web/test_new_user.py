"""A new user's whole path, in a browser."""

import re
import threading

from playwright.sync_api import expect

from tests.web.manual import write_manual


def test_from_an_empty_index_to_a_second_shard(start_cluster, site, open_page):
    cluster, released = start_cluster(), threading.Event()
    site.routes.update(write_manual())
    last = site.routes["/berth22.html"]
    site.routes["/berth22.html"] = lambda _: released.wait(60) and last

    page = open_page(cluster.url)
    expect(page.get_by_text("Nothing to search yet")).to_be_visible()
    page.get_by_role("link", name="Add a site").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    page.goto(f"{cluster.url}/admin/sign-in#{cluster.token}")
    expect(page).to_have_url(f"{cluster.url}/admin/")
    assert not any(cluster.token in url for url in page.requested)

    page.get_by_label("Address of the site").fill("/srv/docs")
    page.get_by_role("button", name="Crawl").click()
    expect(page.get_by_role("alert")).to_contain_text("shoal seed FOLDER")
    page.get_by_label("Address of the site").fill(site.url)
    page.get_by_role("button", name="Crawl").click()
    source = page.locator(".source")
    expect(source).to_contain_text("Crawling")
    expect(page.locator("#pages")).not_to_have_text("0")
    released.set()
    expect(page.locator("#activity")).to_have_text("Idle")
    expect(page.locator("#pages")).to_have_text(str(len(site.routes)))
    assert len(page.locator("#plot polyline.pages").get_attribute("points").split()) > 1

    source.get_by_role("link", name="not-found").click()
    page.get_by_role("link", name="gone.html").click()
    expect(page.locator(".story")).to_contain_text("404")

    page.get_by_role("link", name="Search", exact=True).click()
    page.get_by_role("combobox").fill("备份")
    expect(page.locator(".hit h2")).to_have_text(["备份指南"])
    expect(page.locator(".snippet mark").first).to_have_text("备份")
    page.get_by_role("combobox").fill("volume quota")
    page.get_by_role("link", name="Disk quotas").click()
    expect(page).to_have_url(site.url + "quotas.html#limits")
    page.go_back()
    page.get_by_role("link", name="Stored copy").first.click()
    expect(page.locator(".crawled mark")).to_have_text(["quotas", "volume", "quota"])

    page.get_by_role("link", name="Admin").click()
    page.get_by_role("link", name="Cluster").click()
    page.get_by_role("button", name="Add a shard").click()
    expect(page.locator(".shard")).to_have_text([re.compile("Ready.*Share 50%", re.S)] * 2)
    assert cluster.search("volume quota")["hits"][0]["title"] == "Storage guide"

    page.locator(".shard").last.get_by_text("Drain", exact=True).click()
    page.get_by_role("button", name="Drain this shard").click()
    expect(page.locator(".shard")).to_have_text([re.compile("Share 100%")])

    page.get_by_role("link", name="Sources").click()
    page.get_by_role("button", name="Pause").click()
    page.get_by_role("button", name="Resume").click()
    page.get_by_role("button", name="Recrawl").click()
    expect(page.locator("#activity")).to_have_text("Idle")
    assert site.paths.count("/quotas.html") == 3  # Two crawls, and the browser's visit.
    source.get_by_text("Remove", exact=True).click()
    page.get_by_role("button", name="Remove this source").click()
    expect(source).to_have_count(0)
    assert cluster.wait_idle()["pages"] == 0
