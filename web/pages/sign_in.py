"""Trading the admin token or the read key for a session cookie."""

from flask import Blueprint, make_response, redirect, render_template, request, url_for
from werkzeug.wrappers import Response

from web.access import SESSION_SECONDS
from web.context import caller, context, require_own_form
from web.errors import ForbiddenError
from web.pages.display import here, local_url

blueprint = Blueprint("sign_in", __name__)


def ask_to_sign_in() -> Response:
    endpoint = "sign_in.admin" if request.blueprint == "admin" else "sign_in.form"
    return redirect(url_for(endpoint, next=here()), 303)


# Readers have an address outside /admin/, which an operator may close at the proxy.
@blueprint.route("/sign-in", methods=["GET", "POST"])
@blueprint.route("/admin/sign-in", methods=["GET", "POST"], endpoint="admin")
def form() -> Response:
    if request.method != "POST":
        return make_response(render_template("sign_in.html"))
    if request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site"):
        raise ForbiddenError("This form is out of date, or is another site's. Load it again.")
    access = context().access
    who = access.check_key(request.form.get("token", "").encode(), request.remote_addr or "")
    if not who.signed_in:
        return make_response(render_template("sign_in.html", refused=True), 401)
    home = "/admin/" if who.admin and request.endpoint == "sign_in.admin" else "/"
    response = redirect(local_url(request.args.get("next", ""), home), 303)
    _set_session(response, access.new_session(who), SESSION_SECONDS)
    return response


@blueprint.post("/sign-out")
def sign_out() -> Response:
    response = redirect(url_for("search.page"), 303)
    if caller().csrf:
        require_own_form()
        _set_session(response, "", 0)
    return response


def _set_session(response: Response, value: str, seconds: int) -> None:
    response.set_cookie(
        context().access.cookie,
        value,
        max_age=seconds,
        path=request.script_root or "/",
        secure=request.is_secure,
        httponly=True,
        samesite="Lax",
    )
