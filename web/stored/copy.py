"""A page's safe HTML, with what is needed to mark words in it."""

from bisect import bisect_right
from collections.abc import Iterable

from msgspec import Struct


class Copy(Struct, array_like=True):
    title: str
    lang: str
    html: str
    shortened: bool
    text: str  # The start of what a reader sees.
    # Each run of `text` that stands letter for letter in `html`: its start, end, and place there.
    runs: list[tuple[int, int, int]]

    def marked(self, marks: Iterable[tuple[int, int]]) -> str:
        """Wrap these spans of `text` in `<mark>`, run by run, so that elements stay nested."""
        pieces: list[str] = []
        done = 0
        for start, end in marks:
            run = max(0, bisect_right(self.runs, start, key=lambda run: run[0]) - 1)
            while run < len(self.runs) and self.runs[run][0] < end:
                first, last, place = self.runs[run]
                left = max(done, place + max(start, first) - first)
                right = place + min(end, last) - first
                if left < right:
                    opening = "<mark>" if pieces else '<mark id="first-match">'
                    pieces += [self.html[done:left], opening, self.html[left:right], "</mark>"]
                    done = right
                run += 1
        return "".join(pieces) + self.html[done:]
