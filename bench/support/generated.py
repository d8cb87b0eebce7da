"""A site of any size: linked pages made of the docs corpus's own sentences."""

import random
from html import escape

from bench.support.cache import cached
from bench.support.corpus import SITES, extracted

_BRANCHES = 8  # Each page links to this many children, so that all can be reached.
_PASSAGE_WORDS = 60


def passages(sites):
    def build(folder):
        folder.mkdir()
        with (folder / "text").open("w", encoding="utf-8") as file:
            for _, fields in extracted(sites or SITES):
                words = fields.text.split()
                for at in range(0, len(words) - _PASSAGE_WORDS // 2, _PASSAGE_WORDS):
                    print(*words[at : at + _PASSAGE_WORDS], file=file)

    path = cached("-".join(("passages", *sites)), build) / "text"
    return path.read_text("utf-8").splitlines()


def _path(number):
    return f"{number // 1000}/{number % 1000}.html" if number else "index.html"


def write_site(root, count, texts):
    """Write pages of two passages each. Their other links favour early pages, as a site's do."""
    chance = random.Random(count)
    titles = [escape(" ".join(text.split()[:5])[:80]) for text in texts]
    for block in range(count // 1000 + 1):
        (root / str(block)).mkdir(parents=True)
    for number in range(count):
        children = range(_BRANCHES * number + 1, min(count, _BRANCHES * (number + 1) + 1))
        targets = [*children, *(int(count * chance.random() ** 3) for _ in range(8))]
        links = " ".join(f'<a href="/{_path(to)}">{titles[to % len(texts)]}</a>' for to in targets)
        first, second = escape(texts[number % len(texts)]), escape(chance.choice(texts))
        html = (
            f'<!doctype html><meta charset="utf-8"><title>{titles[number % len(texts)]}</title>'
            f"<p>{first}</p><p>{second}</p><p>{links}</p>"
        )
        (root / _path(number)).write_text(html, "utf-8")
