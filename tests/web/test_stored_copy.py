"""The stored copy: marks, links between files, and pages that are hard to show."""

import re
from html import escape

from hypothesis import given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect
from selectolax.lexbor import LexborHTMLParser
from zlib_ng import zlib_ng

from common.page import Fields, Links, Page, Section, pack_fields, pack_links
from tests.web.manual import first_id
from web.stored import renderer
from web.stored.render import render


def stored(markup, fields=None):
    body = markup.encode()
    parts = zlib_ng.compress(body), pack_fields(fields or Fields("", "")), pack_links(Links())
    headers = {"content-type": "text/html; charset=utf-8"}
    return Page(1, "http://a.example/b/c.html", 1, 0, headers, len(body), *parts)


def test_links_between_the_files_of_a_folder_work(cluster, open_page):
    page = open_page(f"{cluster.url}/?q=albatross")
    page.get_by_role("link", name="Field notes").click()
    expect(page.locator(".crawled mark")).to_have_text(["albatross"])
    expect(page.locator(".keywords")).to_contain_text("albatross")
    page.get_by_role("link", name="the list").click()
    expect(page.locator(".crawled")).to_contain_text("信天翁")
    expect(page.locator(":target")).to_have_text("Petrels")
    expect(page.locator("section", has_text="Linked from")).to_contain_text("Field notes")
    page.get_by_role("article").get_by_role("link", name="back").click()
    expect(page.locator("h1")).to_have_text("Field notes")


def test_a_word_is_marked_across_tags_and_after_entities(cluster):
    html = cluster.get(f"/copy/{first_id(cluster, 'quota')}", q="firewall d amp").text
    assert '<b><mark id="first-match">fire</mark></b><mark>wall</mark>' in html
    assert "R&amp;<mark>D</mark>" in html


def test_a_text_file_is_shown_as_text(cluster):
    html = cluster.get(f"/copy/{first_id(cluster, 'tides')}", q="harbour").text
    assert "<p>Tides &lt;b&gt;of&lt;/b&gt; the <mark" in html


def test_a_document_gets_its_headings_and_page_anchors():
    sections = [Section(0, 0, 1, "page=1", "Page 1"), Section(4, 7, 2, "")]
    copy = render(stored("%PDF", Fields("", "a<b\nTwo\nc", sections, filetype="pdf")), False)
    assert copy.html == '<h1 id="page=1">Page 1</h1><p>a&lt;b</p><h2>Two</h2><p>c</p>'


def test_markdown_keeps_its_links_and_anchors():
    text = "---\ntitle: T\n---\n## Set up\n[Next](d.md) <script>alert(1)</script>"
    html = render(stored(text, Fields("", "", filetype="md")), False).html
    assert html.startswith('<h2 id="set-up">Set up</h2>\n<p><a href="http://a.example/b/d.md"')
    assert "alert" not in html


def test_links_follow_the_base_and_xhtml_hides_nothing():
    markup = '<base href="/x/"/><script src="s"/><a href="y#z">1</a><a href="/b/c.html#d">2</a>'
    links = re.findall('href="(.*?)"', render(stored(markup), False).html)
    assert links == ["http://a.example/x/y#z", "#d"]


def test_a_page_that_a_script_wrote_shows_its_text():
    shell = stored(f"<div id=app></div><script>{'x' * 99}</script>", Fields("", "Written later"))
    assert render(shell, False).html == "<p>Written later</p>"


def test_markup_that_defeats_the_parser_falls_back_to_the_text(monkeypatch):
    monkeypatch.setattr(renderer, "RENDER_SECONDS", 2)
    shows = renderer.Renderer()
    try:
        assert shows.render(stored("<div>" * 500_000, Fields("", "Deep"))).html == "<p>Deep</p>"
        assert shows.render(stored("<i>Next</i>")).html == "<i>Next</i>"
    finally:
        shows.close()


@settings(deadline=None, derandomize=True, database=None)
@given(
    st.lists(
        st.text("ab中😀&<>\"' ", max_size=5).map(escape)
        | st.sampled_from(["<b>", "</b>", "<p>", "</p>", "<i title='>&\"'>", "</i>", "<br>"])
    ),
    st.sets(st.integers(0, 60)),
)
def test_marking_wraps_the_chosen_letters_and_changes_nothing_else(pieces, cuts):
    copy = render(stored("".join(pieces)), False)
    ordered = sorted(cuts)
    marks = list(zip(ordered[::2], ordered[1::2], strict=False))
    html = copy.marked(marks)
    assert re.sub("</?mark[^>]*>", "", html) == copy.html
    wrapped = "".join(node.text() for node in LexborHTMLParser(html).css("mark"))
    chosen = "".join(copy.text[start:end] for start, end in marks)
    assert re.findall("[ab中😀]", wrapped) == re.findall("[ab中😀]", chosen)
