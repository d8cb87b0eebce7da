"""Finding a query's words in a text that has no index."""

import numpy as np

from common.messages.search import STEP
from common.text.keys import STEM, pair_key
from common.text.scan import PAIRED, tokens
from common.text.words import index_keys


def marks_in(texts: list[str], shown: bytes) -> list[list[tuple[int, int]]]:
    """Mark what a snippet would. `shown` is a plan's steps for round two."""
    wanted = set(np.frombuffer(shown, STEP)["key"].tolist())
    keys_of: dict[str, list[int]] = {}
    found = []
    for text in texts:
        marks: list[tuple[int, int]] = []
        last_stem = last_start = 0
        for start, end, tie in tokens(text) if wanted else ():
            token = text[start:end]
            keys = keys_of.get(token) or keys_of.setdefault(token, index_keys(token)[1])
            paired = tie == PAIRED and pair_key(last_stem, keys[0], STEM) in wanted
            if paired or not wanted.isdisjoint(keys):
                first = last_start if paired else start
                while marks and marks[-1][1] >= first:
                    first = min(first, marks.pop()[0])
                marks.append((first, end))
            last_stem, last_start = keys[0], start
        found.append(marks)
    return found
