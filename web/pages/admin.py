"""The admin pages: forms over the functions of the API."""

from math import ceil
from typing import Any

from flask import Blueprint, make_response, redirect, render_template, request, url_for
from werkzeug.wrappers import Response

from common.errors import ConflictError, InvalidError, UnavailableError
from common.messages.api import SourceStatus, Story
from common.messages.crawl import REASONS
from web.api import managing
from web.api.reading import status
from web.api.sources import add_site
from web.context import context, require_admin
from web.pages.forms import source_from, tuning_from, tuning_texts

SOURCES_A_PAGE = 30
# Outcomes that need nobody's attention.
_ORDINARY = ("queued", "indexed", "unchanged", "sitemap", "no-sitemap")

blueprint = Blueprint("admin", __name__, url_prefix="/admin")
blueprint.before_request(require_admin)


@blueprint.get("/")
def sources(problem: str = "") -> str:
    found = status()
    last = max(1, ceil(len(found.sources) / SOURCES_A_PAGE))
    page = max(1, min(request.args.get("page", 1, int), last))
    newest = sorted(found.sources, key=lambda source: -source.id)[(page - 1) * SOURCES_A_PAGE :]
    return render_template(
        "admin/sources.html",
        status=found,
        shown=[(source, _left_out(source)) for source in newest[:SOURCES_A_PAGE]],
        page=page,
        last=last,
        problem=problem,
    )


def _left_out(source: SourceStatus) -> list[tuple[str, int, bool]]:
    """Return each reason that kept URLs out, its count, and whether it may mend by itself."""
    counts = sorted(source.outcomes.items(), key=lambda item: -item[1])
    return [
        (reason, count, reason in REASONS and REASONS[reason][0] == "retry")
        for reason, count in counts
        if count and reason not in _ORDINARY
    ]


@blueprint.post("/")
def add() -> Response:
    try:
        # Whoever comes to renew a cookie must not lose the scope and the exclusions.
        add_site(source_from(request.form), keep_rules=True)
    except (InvalidError, ConflictError) as error:
        return make_response(sources(str(error)), error.status)
    return _back(".sources")


@blueprint.post("/sources/<int:id>/<any(pause, resume, recrawl, confirm, remove):action>")
def change(id: int, action: str) -> Response:
    if action == "remove":
        managing.remove(managing.Removing(id))
    elif action in ("pause", "resume"):
        managing.pause(managing.Pausing(id, action == "pause"))
    else:
        managing.recrawl(managing.Recrawling(id, action == "confirm"))
    return _back(".sources", page=request.args.get("page"))


@blueprint.get("/sources/<int:id>/urls/<reason>")
def visits(id: int, reason: str) -> str:
    found = managing.visits(managing.VisitsQuery(str(id), reason)).visits
    return render_template("admin/visits.html", reason=reason, visits=found)


@blueprint.get("/why")
def why() -> str:
    url = request.args.get("url", "").strip()
    try:
        story = managing.why(managing.WhyQuery(url)) if url else None
    except InvalidError as error:
        return render_template("admin/why.html", url=url, problem=str(error))
    removable = story and _removable_alone(story)
    return render_template("admin/why.html", url=url, story=story, removable=removable)


def _removable_alone(story: Story) -> bool:
    """To remove a seed's address is to remove its source."""
    return all(source.seed != story.url for source in status().sources)


@blueprint.post("/why")
def remove_page() -> Response:
    url = request.args["url"]
    story = managing.why(managing.WhyQuery(url))
    if not _removable_alone(story):
        raise ConflictError("That would remove a whole source. Do that on the Sources tab.")
    managing.remove(managing.Removing(story.url))
    return _back(".why", url=url)


@blueprint.get("/cluster")
def cluster() -> str:
    return render_template("admin/cluster.html", status=status())


@blueprint.post("/shards")
def add_shard() -> Response:
    managing.add_shard()
    return _back(".cluster")


@blueprint.post("/shards/<name>/drain")
def drain_shard(name: str) -> Response:
    managing.drain_shard(name)
    return _back(".cluster")


@blueprint.get("/tuning")
def tuning() -> str:
    return render_template("admin/tuning.html", texts=tuning_texts(managing.get_tuning()))


@blueprint.post("/tuning")
def save_tuning() -> Response:
    try:
        managing.set_tuning(tuning_from(request.form))
    except (InvalidError, UnavailableError) as error:
        page = render_template("admin/tuning.html", texts=request.form, problem=str(error))
        return make_response(page, error.status)
    return _back(".tuning", saved=1)


@blueprint.get("/queries")
def queries() -> str:
    return render_template("admin/queries.html", log=managing.queries())


@blueprint.get("/access")
def access() -> str:
    settings = context().settings
    return render_template(
        "admin/access.html",
        required=status().sign_in_required,
        has_read_key=bool(settings.read_key),
        origins=settings.origins,
    )


@blueprint.post("/access")
def set_access() -> Response:
    managing.require_sign_in(managing.SignIn(request.args.get("required") != "0"))
    return _back(".access")


def _back(endpoint: str, **values: Any) -> Response:
    return redirect(url_for(endpoint, **values), 303)
