"""Queries for timing, and the pages that they are drawn from."""

import random
import re
from urllib.parse import urlencode

from cli.client import Client
from common.messages.transfer import Export

_WORDS = re.compile(r"[A-Za-z][A-Za-z0-9_]{2,}|[\u4e00-\u9fff]{2,4}")


def stored_pages(cluster):
    """Yield every `Page` that a cluster holds."""
    client, cursor = Client(cluster.url, cluster.token), 0
    while cursor is not None:
        batch = client.transfer(Export(cursor))
        yield from batch.pages
        cursor = batch.cursor


def fresh_queries(texts, count):
    """Draw runs of one to three words from the texts. No seed is set: each run has new ones."""
    queries = set()
    for text in random.choices(texts, k=3 * count):
        start = random.randrange(max(1, len(text) - 200))
        if words := _WORDS.findall(text[start : start + 200])[1 : 1 + random.randint(1, 3)]:
            queries.add(" ".join(words))
    return random.sample(sorted(queries), min(count, len(queries)))


def search_path(query, **options):
    return "/api/search?" + urlencode({"q": query, **options})
