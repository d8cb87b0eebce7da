"""A generated site that can change, and ways to compare what clusters make of it."""

import json
import random
import threading

import requests

from tests.support.site import Reply, page

WORDS = [
    first + second
    for first in ("ba", "ko", "mi", "tu", "ze")
    for second in ("lk", "rn", "sp", "vd", "xt", "ng")
]
WORDS += ["数据", "备份", "网络", "索引"]
QUERIES = [*WORDS[::3], "balk korn", '"misp tuvd"', "+zext -bang", "数据 kolk", "chapter", "ko*"]


class Library:
    """Each edition rewrites some pages, adds some, and withdraws a few for good."""

    def __init__(self, site, size, growth=0):
        self.site, self.edition, self._size, self._growth = site, 0, size, growth
        site.routes |= {"/robots.txt": 404, "/sitemap.xml": 404, "*": self._serve}

    def size(self, edition):
        return self._size + self._growth * edition

    def is_withdrawn(self, number):
        # Only leaves of the tree, so that every other page stays reachable.
        return number % 4 == 3 and number % 100 < self.edition

    @property
    def urls(self):
        numbers = range(1, self.size(self.edition))
        return {self.site.url} | {
            f"{self.site.url}{n}" for n in numbers if not self.is_withdrawn(n)
        }

    def _serve(self, request):
        number = int(request.path[1:] or 0)
        size = self.size(self.edition)
        if number >= size or self.is_withdrawn(number):
            return 410
        chance = random.Random(f"{number}/{(self.edition + number) // 8}")
        children = [n for n in range(1, size) if _parent(n) == number] if number % 4 != 3 else []
        others = [chance.randrange(1, self._size) for _ in range(3)]
        links = {f"/{n}": " ".join(chance.choices(WORDS, k=2)) for n in [*children, *others]}
        text = " ".join(chance.choices(WORDS, range(len(WORDS), 0, -1), k=chance.randint(20, 200)))
        html = page(f"Chapter {chance.choice(WORDS)} {number}", text, links)
        etag = f'"{hash(html)}"'
        if request.headers.get("If-None-Match") == etag:
            return Reply(status=304)
        return Reply(html, headers={"ETag": etag})


def _parent(number):
    parent = (number - 1) // 6
    return parent - 1 if parent % 4 == 3 else parent


def results(api):
    """Return everything about the answers that a layout must not change."""
    answers = {}
    for query in QUERIES:
        answer = api.search(query, limit=30, explain=1)
        assert not answer["partial"]
        answers[query] = answer["hits"]
    assert sum(map(len, answers.values())) > 10 * len(QUERIES)
    return answers


def exported_urls(api, folder):
    path = folder / f"export-{random.getrandbits(32)}.jsonl"
    api.cli("export", path, "--format", "jsonl")
    return sorted(json.loads(line)["url"] for line in path.read_text().splitlines())


class SteadyQueries:
    """Searches without a break, and notes each answer that differs from the expected one."""

    def __init__(self, api, expected):
        self.asked, self.faults = 0, []
        self._api, self._expected, self._stop = api, expected, threading.Event()
        self._thread = threading.Thread(target=self._run)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()

    def _run(self):
        while not self._stop.wait(0.005):
            query = QUERIES[self.asked % len(QUERIES)]
            try:
                answer = self._api.search(query, limit=30, explain=1)
                if answer["partial"] or answer["hits"] != self._expected[query]:
                    self.faults.append((query, "partial" if answer["partial"] else "other hits"))
            except (AssertionError, requests.RequestException) as error:
                self.faults.append((query, str(error)))
            self.asked += 1
