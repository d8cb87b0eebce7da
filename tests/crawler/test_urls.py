"""URL identity, scope, seeds and the address guard, as pure functions."""

import random
from urllib.parse import unquote_to_bytes

import pytest

from common.addresses import may_connect, reach_of
from common.errors import InvalidError
from common.scope import Scope
from common.seeds import resolve_seed
from common.source import Rules, Source
from common.urls import folder_url, host_and_port, normalise
from crawler.extract.links import Resolver


def source(seed, *redirects, reach="public", sealed=b"", **rules):
    return Source(1, "site", seed, Rules(**rules), reach, list(redirects), sealed)


@pytest.mark.parametrize(
    ("spellings", "expected"),
    [
        (["/wiki/中", "/wiki/%E4%B8%AD", "/wiki/%e4%b8%ad#top"], "/wiki/%E4%B8%AD"),
        (["/~ann/a-b", "/%7Eann/%61%2db", "/x/../~ann/./a-b?"], "/~ann/a-b"),
        (["/100% a", "/100%25%20a", "/100%%20a"], "/100%25%20a"),
        (["/a?f[x]=1|2", "/a?f%5bx%5D=1%7C2"], "/a?f%5Bx%5D=1%7C2"),
        (["/a%2Fb?q=%26"], "/a%2Fb?q=%26"),
        (["/a;jsessionid=1F2?p=2", "/a?PHPSESSID=x&p=2", "/a?p=2&utm_source=mail"], "/a?p=2"),
        (["/a?sid=0123456789abcdef01", "HTTP://ann:pw@Example.COM:80/a"], "/a"),
        (["/story?sid=12"], "/story?sid=12"),
    ],
)
def test_an_address_has_one_spelling(spellings, expected):
    base = "http://example.com"
    assert {normalise(text, base + "/") for text in spellings} == {base + expected}


@pytest.mark.parametrize("text", ["http://[your-host]/", "mailto:a@b.c", "javascript:go()", "a/b"])
def test_what_names_no_page_has_no_spelling(text):
    assert normalise(text) is None


def test_a_url_that_no_server_would_take_has_no_spelling():
    assert normalise("http://a/" + "中" * 1000) is None


def generated_links(count):
    rng = random.Random(4)
    pieces = [
        "/",
        "a",
        "B",
        "%",
        "%2f",
        "%41",
        "%2e",
        ".",
        "..",
        "中",
        " ",
        "?",
        "#",
        "&",
        "|",
        ";",
    ]
    return ["".join(rng.choices(pieces, k=rng.randrange(9))) for _ in range(count)]


def test_normalising_twice_changes_nothing():
    urls = {normalise(link, "http://h/d/p?q") for link in generated_links(5000)} - {None}
    assert len(urls) > 1000
    assert [url for url in urls if normalise(url) != url] == []


def test_respelling_keeps_the_bytes_that_the_server_sees():
    for link in generated_links(2000):
        name = "x" + link.translate(dict.fromkeys(map(ord, "/?#"))) + "x"
        assert unquote_to_bytes(normalise("http://h/" + name)[9:]) == unquote_to_bytes(name)


def test_remembered_joins_agree_with_plain_ones():
    for base in ["http://h/d/one?x=1/2", "http://h/d/two", "http://h/d/"]:
        for link in generated_links(1500):
            if " #" not in link:  # There a space is dropped, as it would be without the fragment.
                assert Resolver(base).resolve(link) == (normalise(link, base) or ""), link


def test_folders_of_one_name_stay_apart_and_hide_their_path():
    first, second = folder_url("/home/ann/My Docs"), folder_url("/srv/My Docs")
    assert first != second
    assert first.startswith("file://my-docs-") and "ann" not in first
    assert normalise("../../../etc/a.html", first + "b/c.html") == first + "etc/a.html"
    assert normalise(folder_url("/srv/文档")) == folder_url("/srv/文档")
    assert folder_url("/srv/docs", "https://example.com/v1") == "https://example.com/v1/"
    with pytest.raises(InvalidError, match="base URL"):
        folder_url("/srv/docs", "example.com")


def test_hosts_and_ports():
    urls = ["https://a/", "http://a:81/", "http://[::1]/", "http://[::1]:81/"]
    assert list(map(host_and_port, urls)) == [("a", 443), ("a", 81), ("::1", 80), ("::1", 81)]


@pytest.mark.parametrize(
    ("kind", "admitted"), [("folder", 1), ("host", 3), ("domain", 4), ("web", 6)]
)
def test_each_scope_takes_in_more(kind, admitted):
    urls = [
        "https://a.test/docs/x/y",
        "https://a.test/docs2/",
        "http://a.test/",
        "https://wiki.a.test/",
        "https://nota.test/",
        "https://a.test.evil.test/",
        "file://docs-h1/a.html",
    ]
    scope = Scope(source("https://a.test/docs/index.html", scope=kind))
    assert [url for url in urls if not scope.refusal(url)] == urls[:admitted]


@pytest.mark.parametrize(
    ("chain", "inside", "outside"),
    [
        (["http://a/docs", "http://a/docs/"], "http://a/docs/x", "http://a/blog/"),
        (["http://a/docs/", "https://www.a/docs/"], "https://www.a/docs/x", "https://www.a/x"),
        (["http://a/", "https://a/en/"], "https://a/de/", "https://b/"),
        (["http://a/", "https://host/a/"], "https://host/a/x", "https://host/b/"),
    ],
)
def test_a_seed_that_redirects_takes_its_scope_along(chain, inside, outside):
    scope = Scope(source(*chain))
    assert (scope.refusal(inside), scope.refusal(outside)) == (None, "out-of-scope")


@pytest.mark.parametrize(
    "glob", ["old/*", "/docs/old/*", "*/old/*", "http://a/docs/old/*", "old/", "*中.html"]
)
def test_a_glob_may_name_the_url_its_path_or_the_path_below_the_seed(glob):
    url, other = "http://a/docs/old/x/%E4%B8%AD.html", "http://a/docs/new.html"
    excluding = Scope(source("http://a/docs/", exclude=[glob]))
    including = Scope(source("http://a/docs/", include=[glob]))
    assert (excluding.refusal(url), excluding.refusal(other)) == ("excluded", None)
    assert (including.refusal(url), including.refusal(other)) == (None, "excluded")
    assert including.refusal("http://a/docs/") is None


def test_endless_shapes_are_traps_and_honest_ones_are_not():
    refusal = Scope(source("http://a/")).refusal
    traps = ["more/" * 4, "a/b/" * 4, "x" * 2000, "?" + "p=1&" * 4]
    assert {refusal("http://a/" + path) for path in traps} == {"trap"}
    honest = ["2001/01/01/01/01", "java/java/java/io", "a/b/c/d/e/f/g/h/i/j/k"]
    assert {refusal("http://a/" + path) for path in honest} == {None}


def test_sign_out_links_matter_only_to_a_source_with_a_session():
    ends = ["logout", "user/sign_out", "Logoff.aspx", "?action=logout&t=1", "doLogout"]
    signed_in, public = Scope(source("http://a/", sealed=b"x")), Scope(source("http://a/"))
    assert {signed_in.refusal("http://a/" + path) for path in ends} == {"sign-out"}
    assert {public.refusal("http://a/" + path) for path in ends} == {None}
    assert {signed_in.refusal("http://a/" + p) for p in ["blogout", "logout-policy"]} == {None}


@pytest.mark.parametrize(
    ("reach", "addresses"),
    [
        ("public", "93.184.216.34 2606:4700::1 64:ff9b::5db8:d822"),
        ("private", "10.0.0.1 100.64.0.1 fd00::1 fec0::1 ::ffff:100.64.0.1 2002:c0a8:101::"),
        ("loopback", "127.0.0.1 127.9.9.9 ::1 ::ffff:127.0.0.1 64:ff9b::7f00:1 2002:7f00:1::"),
        (None, "169.254.1.1 fe80::1 ::ffff:169.254.1.1 224.0.0.1 ff0e::1 0.0.0.0 :: 0.1.2.3"),
    ],
)
def test_addresses_are_classed_by_where_they_really_lead(reach, addresses):
    assert {reach_of(address) for address in addresses.split()} == {reach}


def test_private_addresses_are_for_the_seeds_own_origins():
    wiki = source("http://wiki.corp/", "https://docs.corp/", reach="private", scope="domain")
    for url in ["http://wiki.corp/a", "https://docs.corp/a", "https://team.wiki.corp/"]:
        assert may_connect(wiki, url, "10.0.0.1")
        assert not may_connect(wiki, url, "127.0.0.1")
        assert not may_connect(wiki, url, "169.254.1.1")
    for url in ["http://wiki.corp:6379/", "http://payroll.corp/", "http://10.0.0.1/"]:
        assert not may_connect(wiki, url, "10.0.0.1")
        assert may_connect(wiki, url, "93.184.216.34")


def test_a_public_seed_that_later_resolves_to_a_private_address_is_refused():
    assert not may_connect(source("http://a.test/"), "http://a.test/", "10.0.0.1")


def test_loopback_is_for_the_seeded_port_alone():
    local = source("http://localhost:8090/", "http://localhost:8091/", reach="loopback")
    assert may_connect(local, "http://localhost:8090/a", "127.0.0.1")
    assert not may_connect(local, "http://localhost:8091/", "127.0.0.1")
    assert not may_connect(local, "http://other.test:8090/", "127.0.0.1")


def test_a_seed_is_understood_as_it_is_typed():
    assert resolve_seed(" localhost:8090/docs/ ") == ("http://localhost:8090/docs/", "loopback", "")
    assert resolve_seed("ann:p%40ss@10.0.0.1:8443") == (
        "https://10.0.0.1:8443/",
        "private",
        "ann:p@ss",
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("ftp://ann:hunter2@example.com/", "not an http"),
        ("file:///etc/", "not an http"),
        ("", "not an http"),
        ("/srv/docs", "a path"),
        ("http://169.254.1.1/", "link-local"),
        ("http://0.0.0.0:8000/", "127.0.0.1"),
    ],
)
def test_a_wrong_seed_is_explained_without_its_password(text, words):
    with pytest.raises(InvalidError, match=words) as caught:
        resolve_seed(text)
    assert "hunter2" not in str(caught.value)
