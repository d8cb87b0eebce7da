"""What is read out of each type of document."""

import gzip
import random
from html import escape

import pytest

from common.source import Rules, Source
from common.urls import url_id
from crawler.extract import extract
from crawler.extract.sitemaps import read_sitemap
from crawler.pool.jobs import Job
from crawler.pool.outcomes import Judge
from crawler.signals import leads_to_sign_in, robots_directives
from tests.crawler import support

URL = "http://a.test/docs/page.html"
MENU = "".join(f'<li><a href="/{word}">{word}</a></li>' for word in ("Home", "Quotas", "Billing"))


def read(markup, url=URL):
    return extract(markup.encode(), url, "text/html; charset=utf-8")


def sections(fields):
    return [(fields.text[s.start : s.end] or s.label, s.level, s.anchor) for s in fields.sections]


def test_blocks_are_parted_and_inline_words_stay_whole():
    markup = "<H2>Ports</H2><p>Open <b>fire</b>wall<br>now<table><tr><td>a<td>b</table>c&nbsp;\n d"
    assert read(markup).fields.text == "Ports\nOpen firewall\nnow\na\nb\nc d"


def test_generated_pages_give_their_blocks_and_sections():
    rng = random.Random(2)
    words = ["a<b", "R&D", "锁", "😀", "x", "é"]
    for _ in range(300):
        markup, lines, expected = "", [], []
        for number in range(rng.randrange(1, 8)):
            tag = rng.choice(["p", "div", "li", "h1", "h3", "dt", "pre"])
            chosen = rng.choices(words, k=rng.randrange(4))
            inner = rng.choice([" ", "\n\t", "\f"]).join(f"<i>{escape(w)}</i>" for w in chosen)
            markup += f'<{tag} id="s{number}"> {inner}</{tag}>'
            lines += [" ".join(chosen)] * bool(chosen)
            if chosen and tag in ("h1", "h3", "dt"):
                expected.append((lines[-1], {"h1": 1, "h3": 3, "dt": 0}[tag], f"s{number}"))
        fields = read(markup).fields
        assert (fields.text, sections(fields)) == ("\n".join(lines), expected)


@pytest.mark.parametrize(
    "furniture",
    [
        f"<nav>{MENU}</nav>",
        f'<div role="navigation">Go to {MENU}</div>',
        f'<div class="leftSidebar"><h3>Site</h3><ul>{MENU}</ul></div>',
        f"<header>Acme {MENU}</header>",
        f"<aside>{MENU}</aside>",
        f"<ul>{MENU}</ul>",
        '<p><a href="/a">Home</a> | <a href="/b">Quotas</a> | <a href="/c">Billing</a></p>',
        '<div id="menu">Home Quotas</div>',
        '<footer>© Acme. <a href="/b">Quotas</a> apply to all of our many customers.</footer>',
        "<script>Quotas()</script><style>.Quotas{}</style><template>Quotas</template>",
    ],
)
def test_furniture_is_not_text_wherever_it_stands(furniture):
    title, text = "<h1>Backups</h1>", "<p>Copy the disk.</p>"
    for markup in (furniture + title + text, title + furniture + text, title + text + furniture):
        assert read(markup).fields.text == "Backups\nCopy the disk."


@pytest.mark.parametrize(
    "content",
    [
        '<div class="has-sidebar"><h1>Soup</h1></div><p>x',
        '<div id="menu"><h2>Lunch</h2><p>Soup</p></div><p>x',
        '<div class="card-header">Soup</div><p>x',
        "<article><header><h2>Soup</h2></header></article><p>x",
        '<main><p>x</p><aside role="note"><a href="/n">Soup</a></aside></main>',
        "<nav><p>Soup, after a tag that is never closed",
        '<p>See <a href="a">bread</a>, <a href="b">Soup</a>, <a href="c">tea</a>.',
        '<h1>Out</h1><li><a href="http://b">Soup</a><li><a href="//c">c</a><li><a href="//d">d</a>',
        '<li><a href="a">Soup</a><li><a href="b">b</a><li><a href="c">c</a>',
    ],
)
def test_content_that_looks_like_furniture_is_kept(content):
    assert "Soup" in read(content).fields.text


def test_links_come_from_menus_too_with_their_words():
    document = read(
        "<link rel=next href=n><link rel=stylesheet href=s><link rel=search type=x/xml href=o>"
        '<base href="/v2/"><nav><a href="a.html#x">The\n<b>A</b></a></nav><iframe src="f"/>'
        '<p>See <a href="b"><img alt="Bee"></a> <a href="file:///etc/passwd">it</a>'
        '<a rel="ugc NoFollow" href="c">c</a>'
    )
    assert sorted(document.links) == [
        ("http://a.test/v2/a.html", "The A"),
        ("http://a.test/v2/b", "Bee"),
        ("http://a.test/v2/f", ""),
    ]
    assert document.shunned == {"http://a.test/v2/c": "nofollow"}
    assert document.related == ["http://a.test/v2/n"]
    assert document.fields.linked_chars == len("it c")


def test_a_query_is_sent_in_the_encoding_of_its_page():
    body = '<a href="中?q=中&a=%20">x</a>'.encode("gbk")
    links = extract(body, "http://a/", "text/html; charset=gbk").links
    assert links == [("http://a/%E4%B8%AD?q=%D6%D0&a=%20", "x")]


def test_sections_find_their_anchors_and_lose_their_permalinks():
    fields = read(
        '<section id="one"><span id="old"></span><h1>One<a href="#one">¶</a></h1></section>'
        '<h2><a name="two"></a>Two</h2><p>x</p><a name="三"></a>\n<h3>Three</h3>'
        '<dl><dt id="f">f(x)</dt><dd>y</dd><dt>g</dt></dl>'
    ).fields
    assert sections(fields) == [
        ("One", 1, "one"),
        ("Two", 2, "two"),
        ("Three", 3, "%E4%B8%89"),
        ("f(x)", 0, "f"),
        ("g", 0, ""),
    ]


def test_what_a_page_declares_about_itself():
    document = read(
        '<html lang="ZH-cn"><noscript><img><meta http-equiv=refresh content="0;url=/no"></noscript>'
        '<svg><title>icon</title></svg><title> A\n title </title><link rel=canonical href="/c">'
        '<meta property="article:modified_time" content="2020-01-01"><META NAME=Robots content=x>'
    )
    fields = document.fields
    assert (fields.title, fields.lang, fields.date) == ("A title", "zh", 1577836800)
    assert fields.canonical == url_id("http://a.test/c")
    assert (document.robots, document.refresh) == (["x"], "")
    assert document.shunned == {"http://a.test/no": "noscript"}
    assert read('<link rel=canonical href="http://b.test/">').fields.canonical == 0
    assert read("<meta http-equiv=Refresh content=\"0; URL='/n'\">").refresh == "http://a.test/n"
    assert read('<meta http-equiv=refresh content="30; url=/n">').refresh == ""


@pytest.mark.parametrize(
    ("markup", "is_shell"),
    [
        ('<div id="app"></div><noscript>Turn scripts on.</noscript><script src=a></script>', True),
        ("<div>Loading…</div><script>go()</script>", True),
        ("<p>Hi</p><script>go()</script>", False),
        ("<title>Only a title</title>", False),
    ],
)
def test_a_script_shell_is_told_from_a_short_page(markup, is_shell):
    assert read(markup).needs_script == is_shell


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.html", "\n\n<h1>部署指南</h1>\n\n<p>请先备份数据库，\n然后重新启动服务器。</p>\n"),
        ("a.md", "\n# 部署指南\n\n\n请先备份数据库，\n然后重新启动服务器。\n"),
        ("a.txt", "部署指南\n \n请先备份数据库，\n然后重新启动服务器。\n\n"),
    ],
)
def test_everyday_spellings_read_as_clean_ones(name, text, encoding, newline):
    fields = extract(text.replace("\n", newline).encode(encoding), f"file://f/{name}", "").fields
    assert fields.text == "部署指南\n请先备份数据库， 然后重新启动服务器。"


def test_markdown_has_its_title_anchors_and_links():
    text = "---\ntitle: 'Guide'\n---\n## Set `up`!\nSee [this](b.md).\n\n## Set up\n"
    document = extract(text.encode(), "http://a.test/a.md", "text/plain")
    assert (document.fields.title, document.fields.filetype) == ("Guide", "md")
    assert sections(document.fields) == [("Set up!", 2, "set-up"), ("Set up", 2, "set-up-1")]
    assert document.links == [("http://a.test/b.md", "this")]


def test_each_page_of_a_pdf_is_a_section():
    fields = extract(support.pdf("First", "", "Third"), "http://a/r%20x.pdf", "").fields
    assert (fields.title, fields.text) == ("r x.pdf", "First\nThird")
    assert sections(fields) == [("Page 1", 1, "page=1"), ("Page 3", 1, "page=3")]


def test_a_pdf_without_a_title_takes_its_largest_type_and_keeps_its_name():
    body = support.pdf("Draft\n#Gliding for\n#beginners\nBy the club")
    assert extract(body, "http://a/g.pdf", "").fields.title == "Gliding for beginners (g.pdf)"


def test_a_pdfs_bookmarks_are_headings_and_its_table_of_contents_is_left_out():
    pages = "1.1 Winches . . . . . . 2\nTea ....... 3", "Winches\nOn.\n1.1 Winches\nNon-\nStop use"
    marks = [("Winches", 1), ("Not printed", 1), (r"\376\377\330\000", 0)]
    fields = extract(support.pdf(*pages, bookmarks=marks), "http://a/g.pdf", "").fields
    assert (fields.title, fields.text) == ("g.pdf", "Tea 3\nWinches On.\n1.1 Winches\nNon-Stop use")
    assert sections(fields)[1:] == [("Page 2", 1, "page=2"), ("1.1 Winches", 2, "page=2")]


@pytest.mark.parametrize(
    "markup",
    [
        '<div id=hd><h1><a href="../">Acme manual</a></h1></div><h1>Leave</h1>25 days',
        '<main><h1>Leave</h1>25 days<form><button type="submit">Edit</button></form></main>',
        '<h1>Leave<a href="code.html#leave"><span>[source]</span></a></h1>25 days',
        '<h1>Leave<span class="mw-editsection"><span>[</span><a href="?action=edit&section=1">'
        "edit</a><span>]</span></span></h1>25 days",
        '<h1><a href="leave.html">Leave</a></h1>25 days',
    ],
    ids=["site name", "edit button", "source link", "edit link", "linked title"],
)
def test_a_sites_name_and_the_tools_beside_a_heading_are_not_text(markup):
    assert read(markup).fields.text == "Leave\n25 days"


@pytest.mark.parametrize(
    ("kind", "title", "text"),
    [
        ("docx", "Travel policy", "Travel policy\nBook trains\n差旅报销"),
        ("pptx", "Roadmap", "Roadmap\nShip gliders\nMention winches\nGrouped\nTabled"),
        ("xlsx", "a.xlsx", "Budget\nTurbines 1200 2024-03-01"),
    ],
)
def test_office_files_give_all_their_visible_text(kind, title, text):
    body = getattr(support, kind)()
    fields = extract(body, f"http://a/a.{kind}", "application/octet-stream").fields
    assert (fields.title, fields.text, fields.filetype) == (title, text, kind)


def test_sitemaps_are_read_in_every_form():
    entries = "<loc> http://a/1?a=1&amp;b=2&copy=3 </loc><loc><![CDATA[http://a/2]]></loc>"
    urls = ["http://a/1?a=1&b=2&copy=3", "http://a/2"]
    listing = f"\ufeff\n<?xml version='1.0'?><urlset>{entries}<image:loc>/i</image:loc>".encode()
    for body in (listing, gzip.compress(listing), "\r\n".join(urls).encode()):
        assert read_sitemap(body, "http://a/map") == (urls, [], False)
    assert read_sitemap(f"<sitemapindex>{entries}".encode(), "http://a/map") == ([], urls, False)
    assert read_sitemap(b"<html>\nhttp://a/not-found", "http://a/map") == ([], [], False)


def test_what_a_limit_cuts_from_a_sitemap_or_a_page_is_reported():
    judge = Judge(Source(1, "site", "http://a/", Rules()))
    urls = [f"http://a/{number}" for number in range(50_001)]
    long = gzip.compress(b"http://a/0\n" + b" " * ((50 << 20) - 22) + b"http://a/halved\n", 1)
    markup = "".join(f"<a href={url}></a>" for url in urls).encode()
    for job, taken in [
        (Job("http://a/map", {}, "\n".join(urls).encode(), sitemap=True), 50_000),
        (Job("http://a/map", {}, long, sitemap=True), 1),
        (Job("http://a/", {}, markup), 50_000),
    ]:
        outcome = judge.outcome(job)
        assert outcome.links == urls[:taken] and "50,000" in outcome.detail


@pytest.mark.parametrize(
    ("header", "metas", "expected"),
    [
        ("", ["index", "NoIndex, follow"], {"noindex"}),
        ("", ["none"], {"noindex", "nofollow"}),
        ("", ["max-image-preview: none"], set()),
        ("max-image-preview:none", [], set()),
        ("otherbot: noindex, nofollow", [], set()),
        ("otherbot: noindex; nofollow", [], {"nofollow"}),
        ("Shoal: NOINDEX", [], {"noindex"}),
        ("unavailable_after: Fri, 25 Jun 2100 15:00:00 GMT, noindex", [], {"noindex"}),
    ],
)
def test_the_strictest_directive_that_addresses_us_wins(header, metas, expected):
    assert robots_directives(header, metas) & {"noindex", "nofollow"} == expected


def test_a_redirect_to_a_sign_in_form_is_told_from_a_move():
    page = "http://a/team"
    assert leads_to_sign_in(page, "http://a/users/sign_in", False, False)
    assert leads_to_sign_in(page, "http://a/login.php?next=%2Fteam", True, False)
    assert leads_to_sign_in(page, "https://sso.corp/x", True, True)
    assert not leads_to_sign_in(page, "http://a/docs/auth/", True, False)
    assert not leads_to_sign_in(page, "http://a/login-help", False, True)
    assert not leads_to_sign_in("http://a/login", "http://a/login/", False, True)
