"""The JSON API and the interfaces for other programs."""

import socket
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import pytest
import requests
from prometheus_client.parser import text_string_to_metric_families

from tests.web.manual import first_id


def test_a_search_has_the_shape_of_the_contract(cluster, manual):
    found = cluster.search("quota volume", explain=1, limit=1)
    assert {"query", "total", "total_exact", "partial", "took_ms", "hits"} <= set(found)
    (hit,) = found["hits"]
    assert hit["url"] == manual.url + "quotas.html"
    assert hit["section"] == {"title": "Disk quotas", "url": hit["url"] + "#limits"}
    assert {"volume", "quota"} <= {hit["snippet"][start:end] for start, end in hit["marks"]}
    assert sum(hit["explain"].values()) == pytest.approx(hit["score"], rel=1e-4)
    assert "stored_copy" not in hit


def test_parameters_reach_the_search(cluster):
    everything = cluster.search("harbour", limit=100, snippets=0, facets=1)
    assert not any(hit["snippet"] for hit in everything["hits"])
    assert everything["facets"]["lang"]["zh"] == 1
    ids = [hit["id"] for hit in cluster.search("harbour", offset=3, limit=2)["hits"]]
    assert ids == [hit["id"] for hit in everything["hits"][3:5]]
    assert cluster.search("lighth", typing=1, correct=0)["hits"]
    assert not cluster.search("lighthuose", correct=0)["hits"]
    assert cluster.search("harbour", limit=0)["total"] == everything["total"]
    assert cluster.search("", limit="")["hits"] == []


@pytest.mark.parametrize(
    ("parameters", "named"),
    [
        ({"limit": 101}, "limit"),
        ({"offset": -1}, "offset"),
        ({"offset": 995}, "first 1000"),
        ({"explain": "perhaps"}, "explain"),
        ({"q": "a" * 1001}, "1000"),
    ],
)
def test_a_bad_parameter_is_named(cluster, parameters, named):
    reply = cluster.get("/api/search", **parameters)
    assert reply.status_code == 400
    assert named in reply.json()["error"]


@pytest.mark.parametrize(
    ("body", "cure"),
    [
        ({"url": "/srv/docs"}, "shoal seed"),
        ({"url": "file:///srv/docs"}, "shoal seed"),
        ({}, "url"),
        ({"max_pages": 0}, "max_pages"),
        ({"exclud": []}, "exclud"),
        ({"headers": {"A": "b\r\nC: d"}}, "headers"),
        ({"cookies": "a=b\n"}, "cookies"),
        ({"auth": "nobody"}, "user:password"),
    ],
)
def test_a_bad_source_is_refused_with_the_cure(cluster, site, body, cure):
    reply = cluster.post("/api/sources", body and {"url": site.url} | body)
    assert reply.status_code == 400
    assert cure in reply.json()["error"]
    assert len(cluster.status()["sources"]) == 2


def test_a_page_can_be_read_with_its_sections_and_neighbours(cluster):
    page = cluster.get(f"/api/pages/{first_id(cluster, 'quota')}").json()
    section = page["sections"][-1]
    assert page["text"][section["start"] :].startswith("Disk quotas\nEach volume")
    assert section["url"].endswith("/quotas.html#limits")
    related = cluster.get(f"/api/pages/{page['id']}/related").json()
    assert [link["title"] for link in related["linked_from"]] == ["Welcome"]
    assert cluster.get("/api/pages/0000000000000001").status_code == 404
    assert cluster.get("/api/pages/x").status_code == 400


def test_a_file_hit_says_where_to_open_it(cluster):
    (hit,) = cluster.search("albatross")["hits"]
    assert hit["url"].startswith("file:")
    assert "Sightings of the albatross" in requests.get(hit["stored_copy"]).text


def test_a_browser_can_add_shoal_as_a_search_engine(cluster):
    assert 'rel="search"' in cluster.get("/").text
    description = ElementTree.fromstring(cluster.get("/opensearch.xml").content)
    urls = {url.get("type"): url.get("template") for url in description.findall("{*}Url")}
    assert "Storage guide" in requests.get(urls["text/html"].format(searchTerms="quota")).text
    suggested = requests.get(urls["application/x-suggestions+json"].format(searchTerms="lighth"))
    assert suggested.json()[0] == "lighth"
    assert "lighthouse" in suggested.json()[1]


def test_metrics_give_figures_and_no_addresses(cluster, manual):
    text = cluster.get("/metrics").text
    families = text_string_to_metric_families(text)
    values = {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}
    assert values["shoal_pages",] == cluster.status()["pages"]
    assert values["shoal_urls", "not-found"] == 1
    assert values["shoal_http_request_duration_seconds_count", "other"] > 0
    assert manual.origin not in text


def test_a_node_without_its_master_says_so(web_node):
    with socket.socket() as closed, ThreadPoolExecutor() as pool:
        closed.bind(("127.0.0.1", 0))
        node = web_node(masters=f"127.0.0.1:{closed.getsockname()[1]}")
        paths = "/healthz", "/api/search?q=a", "/?q=a", "/metrics"
        health, search, page, metrics = pool.map(node.get, paths)
    assert (health.status_code, search.status_code, page.status_code) == (503, 503, 503)
    assert "master" in search.json()["error"]
    assert "Search is unavailable" in page.text
    assert "shoal_master_up 0.0" in metrics.text
