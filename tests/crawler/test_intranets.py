"""Credentials, private CAs, proxies and JavaScript, through a real cluster."""

import base64
import select
import socket
import socketserver
import ssl
import threading
from datetime import UTC, datetime, timedelta
from importlib.util import find_spec

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from common.source import Secrets
from crawler.fetch.session import Session
from tests.crawler.support import crawl, found, recrawl, redirect, typed, visit
from tests.support.needs import need
from tests.support.site import Site, page

FORM = '<meta name=robots content=noindex><h1>Sign in</h1><form><input type="password"></form>'
TO_SSO = '<meta http-equiv=refresh content="0; url=/sso">'


def test_credentials_are_sent_and_never_shown_and_sign_out_links_are_left_alone(cluster, site):
    expected = "Basic " + base64.b64encode("ann:pä@ss".encode()).decode()

    def answer(request):
        given = [request.headers[name] for name in ("Authorization", "Cookie", "X-Key")]
        if given != [expected, "sid=opensesame", "opensesame"]:
            return 401
        links = {"/logout": "Bye", "/quit": "Sign out", "/team": "Team"}
        return typed(page("Wiki", "bongo" + request.path, links), "text/html", **cookie)

    cookie = {"Set-Cookie": "sid=opensesame"}
    site.routes = {"/robots.txt": 404, "/sitemap.xml": 404, "*": answer}
    assert crawl(cluster, site.url)["outcomes"]["sign-in"] == 1
    seed = site.url.replace("//", "//ann:pä%40ss@")
    options = ("--cookie", "sid=opensesame", "--header", "X-Key: opensesame", "--wait")
    said = cluster.cli("seed", seed, *options)
    assert found(cluster, "bongo", site) == ["/", "/team"]
    assert not {"/logout", "/quit"} & set(site.paths)
    assert cluster.request("GET", "/api/search?q=bongo", signed_in=False).status_code == 401
    shown = [said.stdout, said.stderr, cluster.log(), cluster.get("/api/status").text]
    stored = [path.read_bytes() for path in cluster.data.rglob("*") if path.is_file()]
    assert not any(b"opensesame" in data for data in [*stored, *map(str.encode, shown)])


@pytest.mark.parametrize(
    "expired",
    [redirect("/login?next=/"), redirect("/portal", 301), FORM, 401, TO_SSO],
    ids=range(5),
)
def test_pages_stay_and_the_source_reports_it_when_the_login_expires(cluster, site, expired):
    text = f"addax {site.port}"  # Or the same page of another site would fold it away.
    site.routes = {"/": page("Home", text, ["a"]), "/a": page("A", text + " too")}
    crawl(cluster, site.url, cookies="sid=1")
    site.routes = {"/login": FORM, "/portal": FORM, "/sso": page("SSO", "Go on"), "*": expired}
    assert "sign-in" in recrawl(cluster, site.url)["problem"]
    assert found(cluster, "addax", site) == ["/", "/a"]


def test_a_session_cookie_that_the_site_renews_lasts_through_a_recrawl(cluster, site):
    issued = [0]

    def answer(request):
        if request.headers["Cookie"] != f"sid={issued[-1]}; team=docs":
            return FORM
        issued.append(len(issued))
        text = page("Wiki", f"oribi {request.path}", ["/a", "/b"])
        return typed(text, "text/html", **{"Set-Cookie": f"sid={issued[-1]}; Path=/; HttpOnly"})

    site.routes = {"/robots.txt": 404, "/sitemap.xml": 404, "*": answer}
    crawl(cluster, site.url, cookies="sid=0; team=docs", rate=5)
    assert found(cluster, "oribi", site) == ["/", "/a", "/b"]
    assert not recrawl(cluster, site.url)["problem"] and issued[-1] == 6


@pytest.mark.parametrize(
    ("line", "sent"),
    [
        ("sid=new", "sid=new"),
        ("sid=new; path=/wiki/; Max-Age=60; Expires=Thu, 01 Jan 1970 00:00:01 GMT", "sid=new"),
        ("sid=new; Expires=Fri, 01-Jan-2100 00:00:00 GMT", "sid=new"),
        ("lang=fr", "sid=old"),
        ("sid=new; Path=/shop", "sid=old"),
        ("sid=deleted; Max-Age=0", "sid=old"),
        ("sid=deleted; expires=Thu, 01-Jan-1970 00:00:01 GMT", "sid=old"),
    ],
)
def test_only_a_live_cookie_of_the_seeds_own_replaces_the_one_given(line, sent):
    session = Session("https://corp.test/wiki/", Secrets(headers={"Cookie": "sid=old"}))
    session.renew([line])
    assert session.sign({"cookie": "gate=1"}) == {"cookie": "gate=1; " + sent}


def test_cookies_may_be_pasted_with_their_headers_name():
    session = Session("https://corp.test/", Secrets(cookies="Cookie: a=1;b=2; "))
    assert session.sign({}) == {"cookie": "a=1; b=2"}


def test_a_seed_that_shows_only_a_sign_in_form_asks_for_credentials(cluster, site):
    site.routes = {"/": FORM}
    assert "--cookie" in crawl(cluster, site.url)["problem"]


def test_a_proxy_carries_the_crawl_and_credentials_go_to_the_seeds_origin_alone(cluster, site):
    # `site` is the proxy, and answers for names that exist nowhere else.
    site.routes = {
        "http://wiki.test/": page("Wiki", links=["http://hr.wiki.test/"]),
        "http://hr.wiki.test/": page("HR", "nilgai"),
    }
    proxy = site.origin.replace("//", "//bob:word@")
    crawl(cluster, "http://wiki.test/", scope="domain", proxy=proxy, auth="ann:pw")
    assert found(cluster, "nilgai") == ["http://hr.wiki.test/"]
    sent = {(r.headers["Host"], r.headers["Authorization"]) for r in site.requests}
    assert sent == {("wiki.test", "Basic YW5uOnB3"), ("hr.wiki.test", None)}
    assert {r.headers["Proxy-Authorization"] for r in site.requests} == {"Basic Ym9iOndvcmQ="}


def self_signed(folder, host):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string(f"CN={host}")
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1)
        .not_valid_before(now - timedelta(1))
        .not_valid_after(now + timedelta(1))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=False)
        .sign(key, hashes.SHA256())
        .public_bytes(serialization.Encoding.PEM)
    )
    private = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (folder / "both.pem").write_bytes(certificate + private)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "both.pem")
    return context, certificate.decode()


def test_a_private_ca_is_trusted_for_its_source_and_names_are_still_checked(cluster, tmp_path):
    context, ca = self_signed(tmp_path, "localhost")
    with Site({"/": page("Secure", "sitatunga")}, tls=context) as site:
        seed = f"https://localhost:{site.port}/"
        assert "--ca" in crawl(cluster, seed)["problem"]
        assert "mismatch" in crawl(cluster, site.url, ca=ca)["problem"]
        assert site.paths == []
        crawl(cluster, seed, ca=ca)
        assert found(cluster, "sitatunga") == [seed]


def test_https_goes_through_a_proxys_tunnel_with_the_name_checked(cluster, tmp_path):
    context, ca = self_signed(tmp_path, "vault.test")
    asked = []

    class Tunnel(socketserver.StreamRequestHandler):
        def handle(self):
            asked.append(b"".join(iter(self.rfile.readline, b"\r\n")))
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            with socket.create_connection(("127.0.0.1", site.port)) as server:
                other = {server: self.connection, self.connection: server}
                while ready := select.select(list(other), [], [], 30)[0]:
                    if not (data := ready[0].recv(65536)):
                        return
                    other[ready[0]].sendall(data)

    proxy = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel)
    proxy.daemon_threads = True
    threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
    with proxy, Site({"/": page("Vault", "hirola")}, tls=context) as site:
        address = f"http://bob:word@127.0.0.1:{proxy.server_address[1]}"
        crawl(cluster, "https://vault.test/", proxy=address, ca=ca, cookies="sid=1")
        proxy.shutdown()
    assert found(cluster, "hirola") == ["https://vault.test/"]
    assert asked[0].startswith(b"CONNECT vault.test:443") and b"Ym9iOndvcmQ=" in asked[0]
    assert b"sid=1" not in asked[0] and "Proxy-Authorization" not in site.requests[0].headers


def test_scripts_run_in_a_browser_that_obeys_the_guard_and_robots(cluster, site):
    need("chromium")
    need(find_spec("playwright"), "Playwright")
    with Site({"*": "leak"}) as other:
        script = f"""
            for (const url of ['{other.url}', '/away', '/private/x']) fetch(url).catch(() => 0);
            new WebSocket('ws://127.0.0.1:{other.port}/');
            new Worker(URL.createObjectURL(new Blob(["fetch('{other.url}worker')"])));
            window.open('{other.url}popup');
            fetch('/data' + location.pathname).then(r => r.text()).then(text =>
                document.body.innerHTML = `<p>${{text}} <a href="next">on</a>`);
        """
        shell = f"""<link rel=prefetch href="{other.url}"><script src="/static/app.js"></script>
            <body><img src="{other.url}"><iframe src="{other.url}"></iframe>"""
        site.routes = {
            "/robots.txt": "User-agent: *\nDisallow: /private/",
            "/static/app.js": typed(script, "text/javascript"),
            "/away": redirect(other.url),
            "/app/": shell,
            "/app/next": shell,
            "/data/app/": "The first lechwe of the season",
            "/data/app/next": "The second lechwe, 水羚, of the season",
        }
        crawl(cluster, site.url + "app/", render=True)
        assert found(cluster, "lechwe", site) == ["/app/", "/app/next"]
        assert found(cluster, "水羚", site) == ["/app/next"]
        assert other.paths == [] and "/private/x" not in site.paths
        assert site.paths.count("/static/app.js") == 1
        assert visit(cluster, other.url)["reason"] == "out-of-scope"
