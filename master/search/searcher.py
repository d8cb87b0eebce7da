"""Everything that the master answers from the index."""

import time
from collections.abc import Sequence
from pathlib import Path

from common.errors import InvalidError
from common.messages import api
from common.messages.search import UNIT, WINDOW, Description, Find
from common.page import Fields
from common.tasks import offload
from common.text.words import fold
from common.urls import id_text, normalise, url_id
from master.search import rounds
from master.search.chinese import Cutter, Dictionary
from master.search.complete import completions
from master.search.keywords import keywords_of
from master.search.lexicon import Lexicon
from master.search.marks import marks_in
from master.search.query.parse import parse
from master.search.query.plan import Plan, Planner
from master.search.query.synonyms import Synonyms
from master.search.ranking import Ranking
from master.search.rounds import View
from master.search.weights import Weights

MAX_DUPLICATES = 20  # Listed under one hit.
MAX_PINS = 10  # Of one query.
SIMILAR_PAGES = 10
SIMILAR_WORDS = 12
ONE_ROUND_DEPTH = 50  # To here, shards send titles at once when no snippets are wanted.


class Searcher:
    def __init__(self, data_dir: Path, weights: Weights = Weights()) -> None:  # noqa: B008
        self._weights = weights
        self._lexicon = Lexicon.empty()
        self._dictionary = Dictionary(data_dir)
        self.tune(api.Tuning())

    def load_lexicon(self, data: bytes) -> None:
        self._lexicon = Lexicon.load(data)
        self._planners: dict[tuple[str, ...], Planner] = {}

    def tune(self, tuning: api.Tuning) -> None:
        self._synonyms = Synonyms(tuning.synonyms)
        self._cutter = Cutter(self._dictionary, tuning.dictionary)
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
        cards = not request.snippets and end <= ONE_ROUND_DEPTH
        depth = max(WINDOW, end + end // 4 + len(pins))
        asked = Find(plan.steps, plan.shape, depth, cards, request.explain, request.facets)
        ranking, answers = rounds.find(asked, end + len(pins), view)

        # Each entry is a page's id, and its index in the ranking if it has one.
        entries: list[tuple[int, int | None]] = [(ranking.ids[at], at) for at in ranking.groups]
        folded = len(ranking.ids) - len(entries)
        total, exact = ranking.matches - folded, ranking.complete or not folded
        if pins:
            live = rounds.describe(b"", [], pins, view)
            ranked = dict(entries)
            pinned = {page_id: ranked.get(page_id) for page_id in pins if page_id in live}
            entries = [*pinned.items(), *(entry for entry in entries if entry[0] not in pinned)]
            total = len(entries) if ranking.complete else max(total, len(entries))
            exact &= ranking.complete or None not in pinned.values()
        hits = _hits(request, plan, ranking, entries[request.offset : end], pins, view)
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
        return offload(keywords_of, fields, self._lexicon, self._cutter)

    def similar(
        self, page_id: int, keywords: Sequence[api.Keyword], view: View
    ) -> list[api.PageLink]:
        plan = self._planner().weighted({k.word: k.weight for k in keywords[:SIMILAR_WORDS]})
        ranking, _ = rounds.find(Find(plan.steps, plan.shape, WINDOW), SIMILAR_PAGES + 1, view)
        others = [
            ranking.ids[leader]
            for leader, copies in ranking.groups.items()
            if all(ranking.ids[at] != page_id for at in (leader, *copies))
        ]
        return self.page_links(others[:SIMILAR_PAGES], view)

    def page_links(self, ids: Sequence[int], view: View) -> list[api.PageLink]:
        found = rounds.describe(b"", [], ids, view)
        return [_link(found[page_id]) for page_id in ids if page_id in found]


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


def _link(page: Description) -> api.PageLink:
    _, url, title = page.card.split("\n", 2)
    return api.PageLink(id_text(page.id), url, title)


def _hits(
    request: api.Search,
    plan: Plan,
    ranking: Ranking,
    entries: list[tuple[int, int | None]],
    pins: list[int],
    view: View,
) -> list[api.Hit]:
    """Fetch what round one did not bring. A page whose shard fails meanwhile is left out."""
    shown = [page_id for page_id, _ in entries]
    ranked = [at for _, at in entries if at is not None]
    folded = [copy for at in ranked for copy in ranking.groups[at][:MAX_DUPLICATES]]
    copies = [ranking.ids[copy] for copy in folded]
    if request.snippets:
        pages = rounds.describe(plan.shown, shown, copies, view)
    else:
        pages = ranking.cards(ranked + folded)
        if missing := [page_id for page_id in shown + copies if page_id not in pages]:
            pages |= rounds.describe(b"", [], missing, view)

    hits = []
    for page_id, at in entries:
        if (page := pages.get(page_id)) is None:
            continue
        filetype, url, title = page.card.split("\n", 2)
        score = 0 if at is None else ranking.scores[at]
        hit = api.Hit(id_text(page_id), url, title, score / UNIT, page.snippet, page.marks)
        hit.filetype, hit.pinned = filetype, page_id in pins
        if page.anchor:
            hit.section = api.Link(page.heading or title, f"{url}#{page.anchor}")
        if request.explain:
            anchors, rank = (0, 0) if at is None else ranking.shares(at)
            hit.explain = api.Explain((score - anchors - rank) / UNIT, anchors / UNIT, rank / UNIT)
        if copies and at is not None:
            own = [ranking.ids[copy] for copy in ranking.groups[at][:MAX_DUPLICATES]]
            hit.duplicates = [_link(pages[copy]) for copy in own if copy in pages]
        hits.append(hit)
    return hits
