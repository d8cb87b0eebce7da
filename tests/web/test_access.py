"""Who may see and change what, and how often they may ask."""

import re

import pytest
import requests

from common.settings import Settings
from tests.web.manual import READ_KEY, first_id
from web.app import create_app
from web.context import Context
from web.limits import GUESSES, Limits
from web.metrics import Figures

# All that a stranger gets from a cluster that requires a sign-in.
PUBLIC = {
    *("/healthz", "/api/openapi.json", "/opensearch.xml", "/widget.js", "/static/base.css"),
    *("/sign-in", "/admin/sign-in", "/sign-out", "/prefer"),
}
READABLE = re.compile(
    r"/(|results|metrics|opensearch/.*|copy/.*|api/(search|suggest|status|pages/.*))"
)


def every_route(cluster):
    """Return each method and path that the application has, filled in with things that exist."""
    status = cluster.status()
    values = {
        "<int:id>": [status["sources"][0]["id"]],
        "<id>": [first_id(cluster, "quota")],
        "<reason>": ["not-found"],
        "<name>/drain": [status["shards"][0]["name"] + "/drain"],
        "<name>": ["Export", "Backup", "Restore"],
        "<path:filename>": ["base.css"],
        "<any(pause, resume, recrawl, confirm, remove):action>": ["pause", "recrawl", "remove"],
    }
    app = create_app(Context(Settings(), Limits(0), Figures(1)))
    routes = [
        (method, rule.rule)
        for rule in app.url_map.iter_rules()
        for method in rule.methods - {"HEAD", "OPTIONS"}
    ]
    for blank, fillings in values.items():
        routes = {(m, path.replace(blank, str(one))) for m, path in routes for one in fillings}
    assert not [path for _, path in routes if "<" in path]
    return sorted(routes)


def walk(cluster, manual, **credentials):
    """Ask every route for a real change or real content, and check that nothing changed."""
    bodies = {
        "/api/sources": {"url": manual.url + "v1/"},
        "/api/pause": {"source": manual.url, "paused": True},
        "/api/remove": {"target": manual.url},
        "/api/sign-in": {"required": False},
        "/api/tuning": {"dictionary": ["改动"]},
    }
    query = {"q": "quota", "url": manual.url, "source": manual.url, "reason": "indexed"}
    form = {"url": manual.url + "v1/", "dictionary": "改动", "csrf": "guess"}

    def state():
        status = cluster.wait_idle()
        kept = [status[name] for name in ("pages", "sources", "sign_in_required")]
        return kept, len(status["shards"]), cluster.get("/api/tuning").json(), len(manual.requests)

    before, replies = state(), {}
    for method, path in every_route(cluster):
        body = {"json": bodies.get(path, {})} if path.startswith("/api/") else {"data": form}
        replies[method, path] = cluster.request(
            method,
            path,
            signed_in=False,
            params=query | {"required": 0},
            allow_redirects=False,
            **({} if method == "GET" else body),
            **credentials,
        )
    assert state() == before
    return replies


def refused(reply):
    to_sign_in = reply.status_code == 303 and "sign-in?" in reply.headers["Location"]
    return to_sign_in or reply.status_code in (401, 403)


def sign_in(api, token, **options):
    data = {"token": token}
    return api.request("POST", "/sign-in", False, data=data, allow_redirects=False, **options)


@pytest.mark.usefixtures("sign_in_required")
@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer wrong"}])
def test_a_stranger_changes_nothing_and_sees_nothing_protected(cluster, manual, headers):
    replies = walk(cluster, manual, headers=headers)
    assert {path for (_, path), reply in replies.items() if not refused(reply)} == PUBLIC
    for reply in replies.values():
        assert not re.search("Storage guide|quotas.html|volume|notes", reply.text)


def test_on_an_open_cluster_a_stranger_only_reads(cluster, manual):
    for (method, path), reply in walk(cluster, manual).items():
        if path not in PUBLIC:
            assert refused(reply) != bool(method == "GET" and READABLE.fullmatch(path)), path


@pytest.mark.usefixtures("sign_in_required")
@pytest.mark.parametrize("way", ["header", "cookie"])
def test_the_read_key_only_reads(cluster, manual, way):
    credentials = {"headers": {"Authorization": f"Bearer {READ_KEY}"}}
    if way == "cookie":
        credentials = {"cookies": sign_in(cluster, READ_KEY).cookies}
    for (method, path), reply in walk(cluster, manual, **credentials).items():
        if path not in PUBLIC:
            readable = method == "GET" and READABLE.fullmatch(path)
            assert reply.status_code == (200 if readable else 403), path


def test_another_site_cannot_use_the_admins_session(cluster, manual):
    replies = walk(cluster, manual, cookies=sign_in(cluster, cluster.token).cookies)
    for (method, path), reply in replies.items():
        if method == "GET":
            assert not refused(reply), path
        else:
            assert refused(reply), path
    foreign = sign_in(cluster, cluster.token, headers={"Sec-Fetch-Site": "cross-site"})
    assert (foreign.status_code, len(foreign.cookies)) == (403, 0)


def test_a_session_holds_on_any_node_of_its_cluster_alone(cluster, web_node):
    signed = sign_in(cluster, READ_KEY)
    assert "HttpOnly; Path=/; SameSite=Lax" in signed.headers["Set-Cookie"]
    ((name, value),) = signed.cookies.items()

    def status(api, value):
        return api.request("GET", "/api/queries", False, cookies={name: value}).status_code

    assert status(web_node(), value) == 403  # Known, as a reader.
    assert status(cluster, value.replace("reader", "admin")) == 401
    other = web_node(token="another-token-altogether")
    assert status(other, value) == 401
    assert name not in sign_in(other, READ_KEY).cookies


@pytest.mark.parametrize("target", ["//a.invalid", "/\\a.invalid", "http://a.invalid", "/\t/a"])
def test_no_redirect_leaves_the_site(cluster, target):
    preferred = cluster.request("GET", "/prefer", params={"next": target}, allow_redirects=False)
    assert preferred.headers["Location"] == "/"
    assert sign_in(cluster, READ_KEY, params={"next": target}).headers["Location"] == "/"


def test_only_known_host_names_are_answered(web_node):
    node = web_node(hosts="Search.Example, https://搜索.example:8443/")

    def answered(host):
        paths = ("/", "/api/search")
        return {node.request("GET", path, headers={"Host": host}).status_code for path in paths}

    known = ["localhost", "LOCALHOST:1", "10.1.2.3:81", "[::1]:8080", "search.example.:99"]
    for host in [*known, "搜索.example".encode("idna").decode()]:
        assert answered(host) == {200}, host
    for host in ["other.example", "localhost.example", "127.0.0.1.example", "localhost@a", ""]:
        assert answered(host) == {400}, host


def test_the_rate_limit_spares_only_direct_loopback(web_node):
    node = web_node(rate_limit=1, proxies=1)

    def ask(path="/api/search?q=harbour", **headers):
        return node.request("GET", path, False, headers=headers)

    forwarded = {"X-Forwarded-For": "192.0.2.1"}
    replies = [ask(**forwarded) for _ in range(30)]
    assert replies[0].ok
    assert {reply.headers.get("Retry-After") for reply in replies if not reply.ok} == {"1"}
    assert ask("/healthz", **forwarded).ok
    assert ask(**{"X-Forwarded-For": "192.0.2.1, 2001:db8::1"}).ok
    assert {ask().status_code for _ in range(30)} == {200}
    assert 429 in {ask(**{"X-Forwarded-For": "127.0.0.1"}).status_code for _ in range(30)}


def test_guessing_is_cut_short_but_a_stale_token_is_not(web_node):
    node = web_node()
    session = sign_in(node, node.token).cookies
    assert {sign_in(node, "stale").status_code for _ in range(2 * GUESSES)} == {401}
    bearers = [{"Authorization": f"Bearer guess{n}"} for n in range(2 * GUESSES)]
    assert 429 in {node.request("GET", "/api/queries", headers=h).status_code for h in bearers}
    assert 429 in {sign_in(node, f"guess{n}").status_code for n in range(3)}
    assert requests.get(node.url + "/api/queries", cookies=session).ok


def test_credentials_turn_the_sign_in_on_and_are_never_shown(cluster, site):
    site.routes["/"] = "<title>Payroll</title><p>Salaries</p>"
    seed = site.url.replace("//", "//ann:hunter2@")
    try:
        added = cluster.post("/api/sources", {"url": seed, "headers": {"X-Key": "sesame"}})
        cluster.wait_idle()
        assert site.requests[-1].headers["X-Key"] == "sesame"
        assert cluster.request("GET", "/api/search?q=salaries", False).status_code == 401
        shown = added.text + cluster.get("/admin/").text + cluster.get("/api/status").text
        assert site.url in shown
        assert not re.search("hunter2|sesame", shown + cluster.log())
    finally:
        cluster.post("/api/remove", {"target": site.url})
        cluster.wait_idle()
        cluster.request("PUT", "/api/sign-in", json={"required": False})
