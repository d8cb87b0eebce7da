"""The two rounds of a query: the best pages from every shard, then details of the winners."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

from common.codec import decode, encode
from common.messages.search import MAX_FETCH, Describe, Description, Find, Found
from master.search.ranking import Ranking

MAX_FACET_VALUES = 50
_Descriptions = list[Description]


class View(Protocol):
    """One query's sight of the cluster. Shards that fail or are late are left out of answers."""

    @property
    def partial(self) -> bool:
        """Whether any has been left out so far."""

    def ask_all(self, body: bytes) -> dict[str, bytes]: ...

    def ask(self, bodies: Mapping[str, bytes]) -> dict[str, bytes]: ...

    def shard_of(self, page_id: int) -> str: ...


def find(request: Find, wanted: int, view: View) -> tuple[Ranking, list[Found]]:
    """Ask every shard, and again more deeply while folding leaves fewer hits than are wanted."""
    while True:
        replies = view.ask_all(encode(request)).values() if request.steps else ()
        answers = [decode(reply, Found) for reply in replies]
        ranking = Ranking(answers, request.depth)
        if len(ranking.leaders) >= wanted or ranking.complete or request.depth == MAX_FETCH:
            return ranking, answers
        request.depth = min(4 * request.depth, MAX_FETCH)


def describe(
    shown: bytes, snippets: Iterable[int], cards: Iterable[int], view: View
) -> dict[int, Description]:
    requests: dict[str, Describe] = {}
    for page_ids, with_snippet in ((snippets, True), (cards, False)):
        for page_id in page_ids:
            shard = view.shard_of(page_id)
            request = requests.get(shard) or requests.setdefault(shard, Describe(shown, [], []))
            (request.snippets if with_snippet else request.cards).append(page_id)
    if not requests:
        return {}
    replies = view.ask({shard: encode(request) for shard, request in requests.items()}).values()
    return {page.id: page for reply in replies for page in decode(reply, _Descriptions)}


def facets(answers: Sequence[Found]) -> dict[str, dict[str, int]]:
    counts: dict[str, Counter[str]] = {name: Counter() for name in ("site", "filetype", "lang")}
    for answer in answers:
        for values, count in answer.facets.items():
            for counter, value in zip(counts.values(), values.split("\n", 2), strict=True):
                if value:
                    counter[value] += count
    return {
        name: dict(sorted(counter.items(), key=lambda item: (-item[1], item[0]))[:MAX_FACET_VALUES])
        for name, counter in counts.items()
    }
