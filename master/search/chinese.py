"""jieba, which cuts queries into words. The index does not depend on it."""

import logging
import re
import threading
import warnings
from bisect import bisect_left
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from common.tasks import offload
from common.text.scan import HAN
from common.text.words import fold

HAN_RUN = re.compile(f"[{HAN}]+")
MAX_WORD_CHARS = 16


class Dictionary:
    """jieba's own words, loaded in a thread when they are first needed."""

    def __init__(self, data_dir: Path) -> None:
        self._cache_dir = data_dir / "jieba"
        self._lock = threading.Lock()
        self._tokenizer: Any = None

    @property
    def tokenizer(self) -> Any:
        return self._tokenizer or offload(self.load)

    def load(self) -> Any:
        with self._lock:
            if self._tokenizer is None:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore")
                    import jieba
                jieba.setLogLevel(logging.CRITICAL)
                # It would otherwise trust a cache in the shared temporary folder.
                self._cache_dir.mkdir(0o700, parents=True, exist_ok=True)
                jieba.dt.tmp_dir = str(self._cache_dir)
                jieba.dt.initialize()
                self._tokenizer = jieba.dt
        return self._tokenizer

    @cached_property
    def _sorted(self) -> list[str]:
        counts = self.tokenizer.FREQ
        return offload(lambda: sorted(word for word, count in counts.items() if count))

    def starting_with(self, prefix: str) -> list[str]:
        words = self._sorted
        return words[bisect_left(words, prefix) : bisect_left(words, prefix + "\U0010ffff")]


class Cutter:
    """Cuts folded Chinese. The operator's words come first, the longest at each place."""

    def __init__(self, dictionary: Dictionary, own_words: Iterable[str]) -> None:
        self.dictionary = dictionary
        self.own_words = {
            run for word in own_words for run in HAN_RUN.findall(fold(word)) if len(run) > 1
        }

    def cut(self, run: str) -> list[str]:
        words: list[str] = []
        done = at = 0
        while self.own_words and at < len(run):
            ends = range(min(len(run), at + MAX_WORD_CHARS), at + 1, -1)
            end = next((end for end in ends if run[at:end] in self.own_words), None)
            if end is None:
                at += 1
            else:
                words += *self._guess(run[done:at]), run[at:end]
                done = at = end
        return words + self._guess(run[done:])

    def _guess(self, run: str) -> list[str]:
        # Two characters alone are a word, whether or not a dictionary has it.
        if len(run) <= 2:
            return [run] if run else []
        return list(self.dictionary.tokenizer.cut(run))
