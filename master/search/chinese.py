"""Cutting a query into Chinese words. The index does not depend on how."""

import re
from collections.abc import Iterable

from common.text.scan import HAN
from common.text.words import fold
from master.search.dictionary import tokenizer

HAN_RUN = re.compile(f"[{HAN}]+")
MAX_WORD_CHARS = 16


class Cutter:
    """Cuts folded Chinese. The operator's words come first, the longest at each place."""

    def __init__(self, own_words: Iterable[str]) -> None:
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
        return list(tokenizer().cut(run))
