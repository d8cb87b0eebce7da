"""jieba and its dictionary, which is held in a tenth of the memory that jieba would take."""

import re
import threading
import warnings
from bisect import bisect_left, bisect_right
from typing import Any

from common.tasks import offload

_BLOCK = re.compile(r"(?:\n.+){1,24}")
_WORD = re.compile(r"\n(\S+) (\d+)")


class WordCounts:
    """Stands in for jieba's dict of words, where a word's beginning counts 0.

    The words are sorted lines of `word count`, a few to a string.
    """

    def __init__(self, listing: str) -> None:
        lines = sorted(re.findall(r"(?m)^\S+ \d+", listing))
        self.total = sum(int(line.partition(" ")[2]) for line in lines)
        text = "\n".join(["", *lines])
        del lines  # Or what is made next would be scattered over their memory, and keep it.
        self._blocks = [f"{block}\n" for block in _BLOCK.findall(text)]
        self._firsts = [block[1 : block.index(" ")] for block in self._blocks]

    def get(self, word: str, default: int | None = None) -> int | None:
        row = bisect_right(self._firsts, word)
        block = self._blocks[row - 1]
        # Of the lines that begin so, the word's own is the first.
        if (at := block.find("\n" + word)) >= 0:
            at += 1 + len(word)
            return int(block[at : block.index("\n", at)]) if block[at] == " " else 0
        return 0 if row < len(self._firsts) and self._firsts[row].startswith(word) else default

    __getitem__ = get

    def __contains__(self, word: str) -> bool:
        return self.get(word) is not None

    def starting_with(self, prefix: str) -> dict[str, int]:
        first = max(bisect_left(self._firsts, prefix) - 1, 0)
        blocks = self._blocks[first : bisect_left(self._firsts, prefix + "\U0010ffff")]
        found = _WORD.findall("".join(blocks))
        return {word: int(count) for word, count in found if word.startswith(prefix)}


_lock = threading.Lock()
_loaded: list[Any] = []


def tokenizer() -> Any:
    """Return jieba's own, which a thread loads when it is first needed. Its FREQ is ours."""
    return _loaded[0] if _loaded else offload(load)


def load() -> Any:
    with _lock:
        if not _loaded:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                import jieba

                with jieba.dt.get_dict_file() as file:
                    counts = WordCounts(file.read().decode())
            jieba.dt.FREQ, jieba.dt.total, jieba.dt.initialized = counts, counts.total, True
            _loaded.append(jieba.dt)
    return _loaded[0]
