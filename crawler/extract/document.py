"""What every reader returns, and the one way in which its text is put together."""

from dataclasses import dataclass, field

from common.page import Fields, Section

# Parts blocks of text until they are tidied. To an HTML parser it is white space, so it can
# stand anywhere in a page without changing the tree.
BREAK = "\f"


@dataclass(slots=True)
class Document:
    fields: Fields
    links: list[tuple[str, str]] = field(default_factory=list)  # Normalised URL, anchor text.
    related: list[str] = field(default_factory=list)  # To follow, though they are not votes.
    shunned: dict[str, str] = field(default_factory=dict)  # URLs not to follow, with the reason.
    robots: list[str] = field(default_factory=list)  # The meta robots values that address us.
    refresh: str = ""  # Where an immediate meta refresh leads.
    needs_script: bool = False
    asks_password: bool = False


def tidy(text: str) -> str:
    """Collapse white space, and put each block on a line of its own."""
    return "\n".join(map(" ".join, filter(None, map(str.split, text.split(BREAK)))))


class Outline:
    """Collects a document's text and sections, in reading order."""

    def __init__(self) -> None:
        self._parts: list[str] = []
        self._sections: list[Section] = []
        self._next = 0  # Where the next part will start.

    def add(self, text: str) -> None:
        if text := tidy(text):
            self._parts.append(text)
            self._next += len(text) + 1

    def open(self, heading: str, level: int, anchor: str = "", label: str = "") -> None:
        """Start a section. One with neither a heading nor a label is left out."""
        heading = " ".join(heading.split())
        if heading or label:
            end = self._next + len(heading)
            self._sections.append(Section(self._next, end, level, anchor, label))
        if heading:
            self._parts.append(heading)
            self._next += len(heading) + 1

    def fields(self, title: str = "") -> Fields:
        text = "\n".join(self._parts)
        while self._sections and self._sections[-1].start >= len(text):
            self._sections.pop()
        return Fields(title.strip(), text, self._sections)
