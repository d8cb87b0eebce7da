"""The admin's forms and the API do no more than they say."""

import pytest

from common.errors import InvalidError
from common.messages.api import Tuning
from common.seeds import Seed
from tests.support.site import page
from web.api.sources import _fell_back_to_http
from web.pages.forms import tuning_from, tuning_texts


@pytest.fixture
def source(cluster, site):
    site.routes |= {"/": page("Quay", "Bollards.", ["a", "drafts/b"]), "/a": page("A", "Capstans.")}
    assert cluster.post("/api/sources", {"url": site.url, "exclude": ["drafts/"]}).ok
    yield lambda: next(s for s in cluster.wait_idle()["sources"] if s["seed"] == site.url)
    cluster.post("/api/remove", {"target": site.url})
    cluster.wait_idle()


def test_removing_one_page_never_removes_its_source(cluster, site, source):
    assert source()["pages"] == 2
    assert "Remove this page" not in cluster.get("/admin/why", url=site.url).text
    assert cluster.request("POST", "/admin/why", params={"url": site.url}).status_code == 409
    assert "Remove this page" in cluster.get("/admin/why", url=site.url + "a").text
    assert cluster.request("POST", "/admin/why", params={"url": site.url + "a"}).ok
    assert source()["pages"] == 1


def test_the_form_keeps_the_rules_that_it_leaves_blank(cluster, site, source):
    form = {"url": site.url, "scope": "folder", "exclude": "", "max_pages": "7"}
    assert cluster.request("POST", "/admin/", data=form).ok
    rules = source()["rules"]
    assert (rules["exclude"], rules["max_pages"]) == (["drafts/"], 7)
    assert "/drafts/b" not in site.paths


@pytest.mark.parametrize(
    ("typed", "url", "reach", "refused"),
    [
        ("wiki.test", "http://wiki.test/", "private", True),
        ("ann:secret@wiki.test:8000", "http://wiki.test:8000/", "public", True),
        ("wiki.test", "https://wiki.test/", "private", False),
        (" HTTP://wiki.test", "http://wiki.test/", "private", False),
        ("localhost:8000", "http://localhost:8000/", "loopback", False),
    ],
)
def test_credentials_go_unencrypted_only_by_choice(typed, url, reach, refused):
    assert _fell_back_to_http(typed, Seed(url, reach, "")) == refused


@pytest.mark.parametrize("row", ["C#, c sharp", "C#\tc sharp\t", "C#；c sharp", '"C#";"c sharp"'])
def test_tuning_is_read_as_people_paste_it(row):
    form = {
        "synonyms": f"\ufeff# Ours\r\n,,\r\n{row}\r\n",
        "pins": "#",
        "dictionary": "# 词\n云原生",
    }
    assert tuning_from(form) == Tuning([["C#", "c sharp"]], {}, ["云原生"])


def test_a_one_way_synonym_is_refused():
    with pytest.raises(InvalidError, match="line 2: they work both ways"):
        tuning_from({"synonyms": "a, b\ntv => television, telly"})


def test_saving_the_form_unchanged_keeps_every_synonym():
    tuning = Tuning([["#", "hash"], ["=>", "arrow"], ["一，二", 'a;"b"'], ["#tag", "a,b"]])
    assert tuning_from(tuning_texts(tuning)) == tuning
