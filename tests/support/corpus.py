"""A small site of linked pages, and what searching it gives."""

import random
from pathlib import Path

from tests.support.site import page

_WORDS = ("harbour", "tide", "anchor", "lantern", "reef", "gull", "rope", "海港", "灯塔", "风暴")
QUERIES = ("harbour", "tide lantern", "灯塔", "leaf7")


def linked_pages(count):
    """Return HTML by file name. Every page is reachable from index.html, and has its own word."""
    chance = random.Random(count)
    names = ["index.html", *(f"p{number}.html" for number in range(1, count))]
    pages = {}
    for number, name in enumerate(names):
        targets = [*names[4 * number + 1 : 4 * number + 5], chance.choice(names)]
        text = " ".join([f"leaf{number}", *chance.choices(_WORDS, k=chance.randint(5, 30))])
        title = " ".join(chance.sample(_WORDS, 2))
        pages[name] = page(title, text, {target: chance.choice(_WORDS) for target in targets})
    return pages


def write_pages(folder, count):
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for name, html in linked_pages(count).items():
        (folder / name).write_text(html, "utf-8")
    return folder


def answers(api):
    """Return the hits and scores of a few queries, each of which must find something."""
    found = {}
    for query in QUERIES:
        results = api.search(query, limit=50)
        assert results["hits"] and not results["partial"], results
        found[query] = [(hit["url"], hit["score"], hit["snippet"]) for hit in results["hits"]]
    return found
