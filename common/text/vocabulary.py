"""Adding up the statistics of segments, and then of shards."""

from collections.abc import Sequence

import numpy as np

from common.messages.search import Vocabulary


def add_up(parts: Sequence[Vocabulary]) -> Vocabulary:
    """Join statistics of separate pages. The words come out in no promised order."""
    all_keys = np.frombuffer(b"".join(part.keys for part in parts), "<i8")
    counts = np.frombuffer(b"".join(part.key_pages for part in parts), "<i4")
    keys, rows = np.unique(all_keys, return_inverse=True)

    numbers: dict[str, int] = {}
    words = (word for part in parts for word in part.words.split("\n")[:-1])
    word_rows = np.array([numbers.setdefault(word, len(numbers)) for word in words], np.int64)
    word_counts = np.frombuffer(b"".join(part.word_pages for part in parts), "<i4")
    return Vocabulary(
        sum(part.pages for part in parts),
        sum(part.tokens for part in parts),
        keys.tobytes(),
        np.bincount(rows, counts).astype("<i4").tobytes(),
        "\n".join([*numbers, ""]),
        np.bincount(word_rows, word_counts).astype("<i4").tobytes(),
    )
