"""Ranked pages as the API shows them."""

from collections.abc import Sequence

from common.messages import api
from common.messages.search import CARD, UNIT, WINDOW, Description, marks_of, scores, shares
from common.urls import id_text
from master.search import rounds
from master.search.ranking import Ranking
from master.search.rounds import View

MAX_DUPLICATES = 20  # Listed under one hit.


def link_to(page_id: int, card: bytes) -> api.PageLink:
    _, url, title = card.decode().split("\n", 2)
    return api.PageLink(id_text(page_id), url, title)


def describe_hits(
    ranking: Ranking, shown: Sequence[int], steps: bytes | None, view: View
) -> dict[int, Description]:
    """Fetch the cards of these pages and of their copies, and with `steps`, their snippets."""
    ids = list(map(ranking.id, shown))
    folded = [ranking.copies[at][:MAX_DUPLICATES] for at in shown if at in ranking.copies]
    copies = [ranking.id(copy) for own in folded for copy in own]
    if steps is None:
        return rounds.describe(b"", [], ids + copies, view)
    return rounds.describe(steps, ids, copies, view)


def hits_of(
    ranking: Ranking, shown: Sequence[int], details: dict[int, Description] | None, explain: bool
) -> list[api.Hit]:
    """Without `details`, the rows have their cards. A page whose shard has failed is left out."""
    hits, rows, page = [], ranking.rows, None
    for at in shown:
        row = rows[at]
        plain, page_id, final = scores(row)
        score = ~(final if at < WINDOW else plain)
        if details is not None and (page := details.get(page_id)) is None:
            continue
        filetype, url, title = (page.card if page else row[CARD]).decode().split("\n", 2)
        hit = api.Hit(id_text(page_id), url, title, score / UNIT, filetype=filetype)
        if page:
            hit.snippet, hit.marks = page.snippet, list(marks_of(page.marks))
            if page.section:
                anchor, _, heading = page.section.decode().partition("\n")
                hit.section = api.Link(heading or title, f"{url}#{anchor}")
        if explain:
            anchors, rank = shares(row)
            hit.explain = api.Explain((score - anchors - rank) / UNIT, anchors / UNIT, rank / UNIT)
        if at in ranking.copies:
            for copy in ranking.copies[at][:MAX_DUPLICATES]:
                copy_id = ranking.id(copy)
                if details is None:
                    hit.duplicates.append(link_to(copy_id, rows[copy][CARD]))
                elif copy_id in details:
                    hit.duplicates.append(link_to(copy_id, details[copy_id].card))
        hits.append(hit)
    return hits
