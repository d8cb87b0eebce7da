"""Two web nodes behind nginx, under a path prefix, set up as docs/api.md says."""

import re

import pytest
import requests
from playwright.sync_api import expect

from cli.ports import free_port
from tests.support.cluster import Api
from tests.support.needs import ROOT, need
from tests.support.process import Process


@pytest.fixture
def proxy(cluster, web_node, tmp_path):
    port, nodes = free_port(), [web_node(proxies=1) for _ in range(2)]
    (location,) = re.findall(r"```nginx\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.S)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (tmp_path / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid nginx.pid; events {{}}
        http {{
            access_log off; {" ".join(f"{kind}_temp_path temp;" for kind in kinds)}
            upstream shoal {{ {" ".join(f"server 127.0.0.1:{node.port};" for node in nodes)} }}
            server {{ listen 127.0.0.1:{port}; {location.replace("127.0.0.1:8080", "shoal")} }}
        }}""")
    api = Api(f"http://127.0.0.1:{port}/search", cluster.token)
    command = [need("nginx"), "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]
    with Process(command, tmp_path / "nginx.log") as nginx:
        nginx.wait_until(api.healthy, "nginx")
        yield api


@pytest.mark.usefixtures("sign_in_required")
def test_everything_stays_under_the_prefix(proxy, open_page):
    page = open_page(f"{proxy.url}/?q=harbour")
    page.get_by_label("Read key or admin token").fill(proxy.token)
    page.keyboard.press("Enter")
    expect(page.locator(".hit")).to_have_count(10)
    page.get_by_role("combobox").fill("albatross")
    page.get_by_role("link", name="Field notes").click()
    page.get_by_role("link", name="the list").click()
    expect(page.locator(".crawled")).to_contain_text("信天翁")
    page.get_by_role("link", name="Dark").click()
    page.get_by_role("link", name="Admin").click()
    page.get_by_role("link", name="Tuning").click()
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Saved.")).to_be_visible()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert [url for url in page.requested if not url.startswith(proxy.url + "/")] == []

    assert proxy.search("albatross")["hits"][0]["stored_copy"].startswith(f"{proxy.url}/copy/")
    assert f'"{proxy.url}/?q={{searchTerms}}"' in requests.get(f"{proxy.url}/opensearch.xml").text
    assert proxy.get("/api/openapi.json").json()["servers"] == [{"url": "/search"}]
    assert "Field notes" in proxy.cli("search", "albatross").stdout
