"""What the crawler's tests share: small documents of each type, and ways to ask a cluster."""

import sqlite3
from contextlib import closing
from io import BytesIO

from common.page import unpack_fields
from tests.support.site import Reply


def fields_of(outcome):
    return unpack_fields(outcome.page.fields)


def outcomes_of(reader):
    return {outcome.url: outcome for batch in reader.batches() for outcome in batch}


def redirect(target, status=302):
    return Reply(status=status, headers={"Location": target})


def typed(body, content_type, **headers):
    return Reply(body, headers={"Content-Type": content_type, **headers})


def crawl(cluster, seed, **options):
    """Add a site through the API, which is quicker than the command, and wait for its crawl."""
    reply = cluster.post("/api/sources", {"url": seed, **options})
    assert reply.ok, reply.text
    return source_of(cluster.wait_idle(), reply.json()["seed"])


def recrawl(cluster, seed):
    reply = cluster.post("/api/recrawl", {"source": seed})
    assert reply.ok, reply.text
    return source_of(cluster.wait_idle(), seed)


def source_of(status, seed):
    return next(source for source in status["sources"] if source["seed"] == seed)


def visit(cluster, url):
    """Return what `why` knows of a URL."""
    story = cluster.get("/api/why", url=url).json()
    assert story["visits"], story
    return story["visits"][0]


def found(cluster, query, site=None):
    """Return the URLs of the hits: with a site, the paths of those that are on it."""
    urls = [hit["url"] for hit in cluster.search(query, limit=100)["hits"]]
    if site is None:
        return sorted(urls)
    return sorted(url.removeprefix(site.origin) for url in urls if url.startswith(site.url))


def segments(cluster):
    """Return the ids of the index segments in an embedded cluster's databases."""
    ids = []
    for path in cluster.data.rglob("*.sqlite"):
        with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as db:
            if db.execute("SELECT 1 FROM sqlite_master WHERE name = 'segments'").fetchone():
                ids += [key for (key,) in db.execute("SELECT id FROM segments")]
    assert ids
    return set(ids)


def pdf(*pages, bookmarks=()):
    """A line that starts with `#` is set large. A bookmark is a title and a page's index."""
    count = len(pages)
    kids = " ".join(f"{4 + 2 * number} 0 R" for number in range(count))
    objects = [
        f"<</Type/Catalog/Pages 2 0 R/Outlines<</First {4 + 2 * count} 0 R>>>>",
        f"<</Type/Pages/Count {count}/Kids[{kids}]>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    for number, text in enumerate(pages):
        lines = (
            f"/F {24 if line[0] == '#' else 12} Tf 0 -30 Td ({line.lstrip('#')}) Tj"
            for line in text.splitlines()
        )
        stream = f"BT 50 730 Td {' '.join(lines)} ET"
        objects += [
            "<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]"
            f"/Resources<</Font<</F 3 0 R>>>>/Contents {5 + 2 * number} 0 R>>",
            f"<</Length {len(stream)}>>stream\n{stream}\nendstream",
        ]
    for title, index in bookmarks:
        following = len(objects) + 2
        objects.append(f"<</Title({title})/Dest[{4 + 2 * index} 0 R/Fit]/Next {following} 0 R>>")
    body = "".join(f"{n} 0 obj\n{text}\nendobj\n" for n, text in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R>>\n%%EOF".encode()


def _saved(file):
    file.save(stream := BytesIO())
    return stream.getvalue()


def docx():
    import docx

    file = docx.Document()
    file.add_heading("Travel policy", 1)
    file.add_paragraph("Book ").add_run("trains").bold = True
    file.add_table(1, 2).rows[0].cells[1].text = "差旅报销"
    return _saved(file)


def pptx():
    import pptx

    file = pptx.Presentation()
    slide = file.slides.add_slide(file.slide_layouts[1])
    slide.shapes.title.text = "Roadmap"
    slide.placeholders[1].text = "Ship gliders"
    slide.notes_slide.notes_text_frame.text = "Mention winches"
    blank = file.slides.add_slide(file.slide_layouts[6])
    blank.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text = "Grouped"
    blank.shapes.add_table(1, 1, 0, 0, 9, 9).table.cell(0, 0).text = "Tabled"
    return _saved(file)


def xlsx():
    from datetime import date

    import openpyxl

    file = openpyxl.Workbook()
    file.active.title = "Budget"
    file.active.append(["Turbines", None, 1200, date(2024, 3, 1)])
    hidden = file.create_sheet("Salaries")
    hidden.sheet_state = "hidden"
    hidden.append(["secret"])
    return _saved(file)
