"""Everything that the master answers from the index."""

import time
from collections.abc import Sequence

from common.errors import InvalidError
from common.messages import api
from common.messages.search import WINDOW, Find
from common.page import Fields
from common.tasks import offload
from common.text.words import fold
from common.urls import normalise, url_id
from master.search import rounds
from master.search.chinese import Cutter
from master.search.complete import completions
from master.search.hits import describe_hits, hits_of, link_to
from master.search.keywords import keywords_of
from master.search.lexicon import Lexicon
from master.search.marks import marks_in
from master.search.query.parse import parse
from master.search.query.plan import Plan, Planner
from master.search.query.synonyms import Synonyms
from master.search.rounds import View
from master.search.weights import Weights

MAX_PINS = 10  # Of one query.
SIMILAR_PAGES = 10
SIMILAR_WORDS = 12
ONE_ROUND_DEPTH = 50  # To here, shards send titles at once when no snippets are wanted.


class Searcher:
    def __init__(self, weights: Weights = Weights()) -> None:  # noqa: B008
        self._weights = weights
        self._lexicon = Lexicon.empty()
        self.tune(api.Tuning())

    def load_lexicon(self, data: bytes) -> None:
        self._lexicon = Lexicon.load(data)
        self._planners: dict[tuple[str, ...], Planner] = {}

    def tune(self, tuning: api.Tuning) -> None:
        self._synonyms = Synonyms(tuning.synonyms)
        self._cutter = Cutter(tuning.dictionary)
        self._pins: dict[str, list[int]] = {}
        for query, urls in tuning.pins.items():
            page_ids = dict.fromkeys(url_id(url) for url in map(normalise, urls) if url)
            self._pins[_pin_name(query)] = list(page_ids)[:MAX_PINS]
        self._planners = {}

    def _planner(self, without: Sequence[str] = ()) -> Planner:
        # Taken first: if a lexicon arrives meanwhile, a planner for the old one is not kept.
        planners, name = self._planners, tuple(without)
        if name not in planners:
            weights = self._weights.without(without)
            for other in [other for other in planners if other]:
                del planners[other]
            planners[name] = Planner(self._lexicon, self._cutter, self._synonyms, weights)
        return planners[name]

    def search(self, request: api.Search, view: View) -> api.Results:
        started = time.perf_counter()
        _check(request)
        planner = self._planner(request.without)
        plan = planner.plan(request.query, request.typing, request.correct)
        results = self._run(request, request.query, plan, view)
        results.suggestion = plan.suggestion
        if plan.suggestion and not results.total and not view.partial:
            respelled = planner.plan(plan.suggestion, request.typing)
            results = self._run(request, plan.suggestion, respelled, view)
            if results.total:
                results.suggestion, results.corrected = plan.suggestion, True
        results.partial = view.partial
        results.took_ms = round(1000 * (time.perf_counter() - started), 3)
        return results

    def _run(self, request: api.Search, query: str, plan: Plan, view: View) -> api.Results:
        end = request.offset + request.limit
        pins = self._pins.get(_pin_name(query), []) if self._pins else []
        cards = not (request.snippets or pins) and end <= ONE_ROUND_DEPTH
        depth = max(WINDOW, end + end // 4 + len(pins))
        asked = Find(plan.steps, plan.shape, depth, cards, request.explain, request.facets)
        ranking, answers = rounds.find(asked, end + len(pins), view)

        order = ranking.leaders
        folded = len(ranking.rows) - len(order)
        total, exact = ranking.matches - folded, ranking.complete or not folded
        if pins:
            live = rounds.describe(b"", [], pins, view)
            ranked = {ranking.id(at): at for at in order}
            exact &= ranking.complete or live.keys() <= ranked.keys()
            first = [ranked.pop(p) if p in ranked else ranking.add(p) for p in pins if p in live]
            order = [*first, *ranked.values()]
            total = len(order) if ranking.complete else max(total, len(order))
        shown = order[request.offset : end]
        steps = plan.shown if request.snippets else None
        details = None if cards else describe_hits(ranking, shown, steps, view)
        hits = hits_of(ranking, shown, details, request.explain)
        for hit in hits if pins else ():
            hit.pinned = int(hit.id, 16) in pins
        counts = rounds.facets(answers) if request.facets else None
        return api.Results(request.query, total, exact, False, 0, hits, facets=counts)

    def suggest(self, query: str, view: View) -> list[str]:
        """Complete a query. Only completions that some page has all the words of are offered."""
        _check(api.Search(query))
        planner = self._planner()

        def occurs(text: str) -> bool:
            clauses = [clause for group in parse(text) for clause in group]
            if not any(clause.sign or clause.required for clause in clauses):
                text = " ".join(f"+{clause.text}" for clause in clauses)
            plan = planner.plan(text)
            return rounds.find(Find(plan.steps, plan.shape, 1), 0, view)[0].matches > 0

        found = completions(query, self._lexicon, self._cutter)
        return found if query.isascii() and query.isalnum() else list(filter(occurs, found))

    def mark(self, query: str, texts: list[str]) -> list[list[tuple[int, int]]]:
        _check(api.Search(query))
        return offload(marks_in, texts, self._planner().plan(query, correct=True).shown)

    def keywords(self, fields: Fields) -> list[api.Keyword]:
        return offload(keywords_of, fields, self._lexicon)

    def similar(
        self, page_id: int, keywords: Sequence[api.Keyword], view: View
    ) -> list[api.PageLink]:
        plan = self._planner().weighted({k.word: k.weight for k in keywords[:SIMILAR_WORDS]})
        ranking, _ = rounds.find(Find(plan.steps, plan.shape, WINDOW), SIMILAR_PAGES + 1, view)
        others = [
            ranking.id(leader)
            for leader in ranking.leaders
            if page_id not in map(ranking.id, (leader, *ranking.copies.get(leader, ())))
        ]
        return self.page_links(others[:SIMILAR_PAGES], view)

    def page_links(self, ids: Sequence[int], view: View) -> list[api.PageLink]:
        found = rounds.describe(b"", [], ids, view)
        return [link_to(page_id, found[page_id].card) for page_id in ids if page_id in found]


def _check(request: api.Search) -> None:
    if len(request.query) > api.MAX_QUERY_CHARS:
        raise InvalidError(f"A query has at most {api.MAX_QUERY_CHARS} characters. Shorten it.")
    if not 0 <= request.limit <= api.MAX_LIMIT:
        raise InvalidError(f"The limit must be from 0 to {api.MAX_LIMIT}.")
    if not 0 <= request.offset <= api.MAX_DEPTH - request.limit:
        raise InvalidError(
            f"The offset must be at least 0, and with the limit at most {api.MAX_DEPTH}. "
            "Narrow the query to reach other pages."
        )


def _pin_name(query: str) -> str:
    return " ".join(fold(query).split())
