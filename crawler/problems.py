"""What a reader has to tell the person who started it."""

from common.messages.crawl import Outcome

MAX_PROBLEMS = 40


class Problems(list[str]):
    """The first problems, one line each, and then a line that counts the rest."""

    def __init__(self) -> None:
        self._unlisted = 0

    def note(self, problem: str) -> None:
        if len(self) < MAX_PROBLEMS:
            self.append(problem)
        else:
            self._unlisted += 1
            self[MAX_PROBLEMS:] = [f"And {self._unlisted:,} more."]

    def note_failures(self, outcomes: list[Outcome]) -> None:
        for outcome in outcomes:
            if outcome.reason in ("unreadable", "too-large"):
                self.note(f"{outcome.url} was not read. {outcome.detail}")
