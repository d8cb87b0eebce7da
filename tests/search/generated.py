"""Random pages and queries. Each query comes with a plain test of whether a page matches it."""

import calendar
import random
from collections import defaultdict

import numpy as np

from common.overlay import Overlay, lines_of
from common.page import Fields, Section
from common.urls import url_id

# No two have one stem, none is a typo of another, and earlier ones are drawn more often.
WORDS = """the index shard cache query merge table token crawl robot vector planet plant plasma
anchor signal window folder kernel mirror socket thread""".split()  # noqa: SIM905
WORDS += [f"rare{number}x" for number in range(40)]
CHINESE = ["数据", "索引", "备份", "网页"]
IDENTIFIERS = {"cache_query": ["cache", "query"], "robotVector": ["robot", "vector"]}
HOSTS = ["a.test", "docs.a.test", "b.test:8080"]
FOLDERS = ["", "guide/", "guide/old/", "guides/"]
YEARS = [0, 2019, 2021, 2023]
_ALL = [*WORDS[:10], *CHINESE, *IDENTIFIERS, *WORDS[10:]]
_ODDS = [1 / rank for rank in range(1, len(_ALL) + 1)]


def words(chance, most):
    return chance.choices(_ALL, _ODDS, k=chance.randint(1, most))


def page(chance, number):
    text, sections = "", []
    for _ in range(chance.choice([0, 1, 3, 8, 8, 150])):
        heading = chance.random() < 0.25
        line = words(chance, 3 if heading else 14)
        line = line[0] + chance.choice([" ", " ", " (", "-"]) + " ".join(line[1:])
        if heading:
            sections.append(Section(len(text), len(text) + len(line), chance.randint(0, 2), "s"))
        text += line + "\n"
    year = chance.choice(YEARS)
    fields = Fields(
        f"{' '.join(words(chance, 3))} n{number}",
        text,
        sections,
        chance.choice(["en", "zh", "fr"]),
        chance.choice(["html", "pdf", "md"]),
        year and calendar.timegm((year, 1, 1, 0, 0, 0)),
        linked_chars=chance.randint(0, len(text)),
    )
    return f"http://{chance.choice(HOSTS)}/{chance.choice(FOLDERS)}p{number}.html", fields


def site(seed, count):
    """Return pages, their overlay, and each page's link texts with their counts."""
    chance = random.Random(seed)
    pages = [page(chance, number) for number in range(count)]
    ids = [url_id(url) for url, _ in pages]
    anchors = defaultdict(dict)
    for page_id in chance.choices(ids, k=count):
        anchors[page_id][" ".join(words(chance, 2))] = chance.choice([1, 2, 1000])
    rows = [(to, n, text) for to, texts in anchors.items() for text, n in texts.items()]
    ranked = chance.sample(ids, count * 3 // 4)
    overlay = Overlay(
        np.array(ranked, "<i8").tobytes(),
        np.array([chance.expovariate(1) for _ in ranked], "<f4").tobytes(),
        np.array([row[0] for row in rows], "<i8").tobytes(),
        np.array([row[1] for row in rows], "<i4").tobytes(),
        lines_of(row[2] for row in rows),
    )
    return pages, overlay, anchors


class Reading:
    """A generated page as a person would read it, by splitting at spaces."""

    def __init__(self, url, fields, anchors):
        self.fields = fields
        self.host, _, self.path = url.removeprefix("http://").partition("/")
        self.title = fields.title.split()
        self.text = fields.text.replace("(", " ").replace("-", " ").split()
        self.words = with_pieces([*self.title, *self.text, *" ".join(anchors).split()])

    def has_phrase(self, phrase, title_only=False):
        runs = [self.title] if title_only else [self.title, self.text]
        if title_only and not set(self.title).isdisjoint(IDENTIFIERS):
            # In a title, a piece of an identifier stands in the identifier's place.
            starts = range(len(self.title) - len(phrase) + 1)
            return any(
                all(word in with_pieces([self.title[at + n]]) for n, word in enumerate(phrase))
                for at in starts
            )
        return any(f" {' '.join(phrase)} " in f" {' '.join(run)} " for run in runs)

    def is_in(self, site):
        host, _, path = site.partition("/")
        names = (self.host, self.host.partition(":")[0])
        in_host = any(f".{name}".endswith(f".{host}") for name in names)
        return in_host and (not path or self.path.startswith(f"{path}/"))


def with_pieces(found):
    return {*found, *(piece for word in found for piece in IDENTIFIERS.get(word, ()))}


def clause(chance):
    """Return a clause's kind, its text, and its test when optional and when required."""
    word, *more = words(chance, 1)[0], *words(chance, 2)
    kind = chance.choice(["word"] * 6 + ["phrase", "prefix", "title", "title phrase", "filter"] * 1)
    if kind == "word":

        def strict(p):
            return word in p.words

        return kind, word, lambda p: strict(p) or set(IDENTIFIERS.get(word, "?")) <= p.words, strict
    if kind == "filter":
        return _filter(chance)
    start, phrase = chance.choice(["pla", "plan", "so", "rare1", "zz"]), [word, *more]
    text, test = {
        "phrase": (f'"{" ".join(phrase)}"', lambda p: p.has_phrase(phrase)),
        "prefix": (f"{start}*", lambda p: any(w.startswith(start) for w in p.words)),
        "title": (f"title:{word}", lambda p: p.has_phrase([word], True)),
        "title phrase": (f'title:"{word} {more[0]}"', lambda p: p.has_phrase(phrase[:2], True)),
    }[kind]
    return kind, text, test, test


def _filter(chance):
    site = chance.choice([*HOSTS, "b.test", "a.test/guide", "b.test:8080/guide/old", "c.test"])
    year = chance.choice([2019, 2020, 2021])
    day = calendar.timegm((year, 1, 1, 0, 0, 0))
    lang, filetype = chance.choice(["en", "zh"]), chance.choice(["pdf", "md"])
    name, value, test = chance.choice(
        [
            ("site", site, lambda p: p.is_in(site)),
            ("lang", lang, lambda p: p.fields.lang == lang),
            ("filetype", filetype, lambda p: p.fields.filetype == filetype),
            ("after", year, lambda p: p.fields.date >= day),
            ("before", f"{year}-01-01", lambda p: 0 < p.fields.date < day),
        ]
    )
    return name, f"{name}:{value}", test, test


def query(chance):
    """Return a query's text and its test."""
    texts, optional, required, excluded = [], [], defaultdict(list), []
    words_required = False
    for number in range(chance.randint(1, 5)):
        sign = chance.choice(["", "", "", "+", "-"])
        group = [clause(chance) for _ in range(2 if sign != "-" and chance.random() < 0.2 else 1)]
        kinds = {kind for kind, *_ in group}
        texts.append(sign + " OR ".join(text for _, text, *_ in group))
        if sign == "-":
            excluded.append(group[0][3])
        elif sign or kinds - {"word", "prefix"}:
            single = len(group) == 1 and kinds <= {"site", "lang", "filetype"}
            required[group[0][0] if single else number] += [strict for *_, strict in group]
            words_required |= bool(kinds - {"site", "lang", "filetype", "after", "before"})
        else:
            optional += [loose for *_, loose, _ in group]

    def matches(p):
        needs = [*required.values(), *([optional] if optional and not words_required else [])]
        wanted = needs and all(any(test(p) for test in need) for need in needs)
        return bool(wanted) and not any(test(p) for test in excluded)

    return " ".join(texts), matches
