"""The operator's groups of equal words and phrases."""

from collections.abc import Iterable, Iterator

from common.text.scan import tokens
from common.text.words import fold, stem_key

Stems = tuple[int, ...]


class Synonyms:
    def __init__(self, groups: Iterable[list[str]]) -> None:
        self._groups: dict[Stems, list[dict[Stems, str]]] = {}
        for texts in groups:
            group = {stems: text for text in texts if (stems := _stems_of(text))}
            for stems in group:
                self._groups.setdefault(stems, []).append(group)
        self._lengths = sorted(set(map(len, self._groups)))
        self.exist = bool(self._groups)

    def cover(self, stems: list[int]) -> bool:
        return self.exist and any(self.of(stems))

    def of(self, stems: list[int]) -> Iterator[str]:
        """Yield the equals of a run of words."""
        own = tuple(stems)
        for group in self._groups.get(own, ()):
            yield from (text for other, text in group.items() if other != own)

    def within(self, stems: list[int]) -> Iterator[str]:
        """Yield the equals of every stretch of a run of words."""
        for length in self._lengths:
            for start in range(len(stems) - length + 1):
                yield from self.of(stems[start : start + length])


def _stems_of(text: str) -> Stems:
    return tuple(stem_key(fold(text[start:end])) for start, end, _ in tokens(text))
