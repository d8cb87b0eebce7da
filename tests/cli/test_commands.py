"""The client commands, against one cluster."""

import base64
import gzip
import json
import os
import pty
import signal
import subprocess

import pytest

from cli.ports import free_port
from tests.cli.failures import error_line
from tests.support.cluster import SHOAL, run_shoal
from tests.support.corpus import linked_pages, write_pages
from tests.support.process import Process, clean_env
from tests.support.site import page


@pytest.fixture(scope="module")
def shared_cluster(start_cluster):
    return start_cluster()


@pytest.fixture
def cluster(shared_cluster):
    yield shared_cluster
    for source in shared_cluster.status()["sources"]:
        assert shared_cluster.post("/api/remove", {"target": source["seed"]}).ok
    shared_cluster.request("PUT", "/api/sign-in", json={"required": False})
    shared_cluster.wait_idle()


@pytest.fixture
def seed(site):
    site.routes |= {f"/{name}": html for name, html in linked_pages(12).items()}
    return site.url + "index.html"


def on_a_terminal(cluster, *arguments):
    ours, theirs = pty.openpty()
    env = clean_env({"SHOAL_DATA": cluster.data, "TERM": "xterm", "COLUMNS": 120})
    with subprocess.Popen([*SHOAL, *arguments], stdout=theirs, stderr=theirs, env=env):
        os.close(theirs)
        with open(ours, "rb", buffering=0) as screen:
            shown = b""
            try:
                while piece := screen.read(4096):
                    shown += piece
            except OSError:
                pass  # How a terminal says that its last writer has gone.
    return shown.decode()


def test_a_site_is_seeded_searched_explained_and_removed(cluster, site, seed):
    assert "12 pages" in cluster.cli("seed", seed, "--wait").stdout
    assert cluster.status()["idle"]
    shown = cluster.cli("search", "leaf7", "--explain").stdout
    assert site.url + "p7.html" in shown and "PageRank" in shown and "1 hit in" in shown
    answer = json.loads(cluster.cli("search", "灯塔", "--json", "--limit", 3).stdout)
    assert answer["hits"] == cluster.search("灯塔", limit=3)["hits"] != []
    assert "12 indexed" in cluster.cli("status").stdout
    assert "Linked from" in cluster.cli("why", site.url + "p7.html").stdout

    cluster.cli("remove", site.url + "p7.html")
    assert cluster.search("leaf7", correct=0)["total"] == 0
    cluster.cli("remove", seed.removeprefix("http://"))
    assert json.loads(cluster.cli("status", "--json").stdout)["pages"] == 0


def test_a_known_seed_keeps_its_options_until_they_are_reset(cluster, site, seed):
    cluster.cli("seed", seed, "--exclude", "*/p11.html", "--max-depth", 0, "--wait")
    assert cluster.status()["pages"] == 1
    again = cluster.cli("seed", seed, "--max-depth", 9, "--scope", "HOST", "--wait")
    assert "keeps --exclude=*/p11.html" in again.stderr
    assert cluster.status()["pages"] == 11 and "/p11.html" not in site.paths
    cluster.cli("seed", seed, "--reset", "--wait")
    assert cluster.status()["pages"] == 12


def test_pause_resume_and_recrawl(cluster, site, seed):
    cluster.cli("seed", seed, "--wait")
    cluster.cli("pause", seed)
    assert cluster.status()["sources"][0]["state"] == "paused"
    cluster.cli("resume", seed)
    site.routes["/p3.html"] = page("Changed", "barnacle")
    cluster.cli("recrawl", "--wait")
    assert cluster.search("barnacle")["total"] == 1


def test_a_folder_is_read_again_only_by_name_and_with_its_stored_rules(cluster, tmp_path):
    folder = write_pages(tmp_path / "my docs", 8)
    options = ("--base-url", "https://docs.test/v1", "--exclude", "*/p5.html", "--wait")
    assert "7 pages" in cluster.cli("seed", "my docs", *options, cwd=tmp_path).stdout
    (folder / "p2.html").unlink()
    (folder / "new.md").write_text("# Barnacle")
    assert "name it" in cluster.cli("recrawl", "--wait").stdout
    assert cluster.search("barnacle", correct=0)["total"] == 0

    cluster.cli("recrawl", ".", "--wait", cwd=folder)
    assert cluster.search("barnacle")["hits"][0]["url"] == "https://docs.test/v1/new.md"
    assert [cluster.search(word, correct=0)["total"] for word in ("leaf2", "leaf5")] == [0, 0]

    folder.rename(tmp_path / "unmounted")
    assert "no folder" in error_line(cluster.cli("recrawl", folder, check=False))
    assert cluster.status()["pages"] == 7


def test_a_recrawl_that_would_remove_most_pages_waits_for_confirm(cluster, tmp_path):
    cluster.cli("seed", write_pages(tmp_path, 150), "--wait")
    for file in tmp_path.glob("p*.html"):
        file.unlink()
    assert "--confirm" in cluster.cli("recrawl", tmp_path, "--wait").stderr
    assert cluster.status()["pages"] == 150
    cluster.cli("recrawl", tmp_path, "--confirm", "--wait")
    assert cluster.status()["pages"] == 1


def test_an_interrupted_folder_read_removes_nothing(cluster, tmp_path):
    cluster.cli("seed", write_pages(tmp_path, 10), "--wait")
    (tmp_path / "p1.html").unlink()
    (tmp_path / "new.txt").write_text("Something to store")
    slave = cluster.pids()["slave"][0]
    os.kill(slave, signal.SIGSTOP)  # The upload cannot end until it wakes.
    env = {"SHOAL_DATA": cluster.data}
    with Process([*SHOAL, "seed", tmp_path], tmp_path / ".log", env) as seed:
        try:
            cluster.wait_status(lambda status: "queued" in status["sources"][0]["outcomes"])
            seed.signal(signal.SIGTERM)
        finally:
            os.kill(slave, signal.SIGCONT)
        assert seed.popen.wait(60) == 130 and "Traceback" not in seed.log()
    cluster.wait_idle(timeout=20)
    assert cluster.search("leaf1", correct=0)["total"] == 1


def test_a_bad_seed_in_a_list_is_reported_and_the_rest_go_in(cluster, seed, tmp_path):
    (tmp_path / "seeds.txt").write_text(f"\ufeffhttp://[bad/\r\n\r\n{seed}\r\n", "utf-8")
    done = cluster.cli("seed", "--from-file", tmp_path / "seeds.txt", "--wait", check=False)
    assert done.returncode == 1 and "Error: Seed 1:" in done.stderr
    assert cluster.status()["pages"] == 12


def test_credentials_reach_the_site_and_turn_the_sign_in_on(cluster, site, seed, tmp_path):
    (tmp_path / "auth").write_text("\ufeffann:hunter2\r\n", "utf-8")
    options = ["--auth", f"@{tmp_path / 'auth'}", "--header", "X-Team: docs"]
    done = cluster.cli("seed", seed, *options, "--cookie", "a=1", "--cookie", "b=2", "--wait")
    sent = next(request.headers for request in site.requests if request.path == "/p1.html")
    assert sent["Authorization"] == "Basic " + base64.b64encode(b"ann:hunter2").decode()
    assert (sent["X-Team"], sent["Cookie"]) == ("docs", "a=1; b=2")
    assert "now needs a sign-in" in done.stdout
    assert "hunter2" not in done.stdout + done.stderr + cluster.cli("status", "--json").stdout

    # An address that is not the data folder's own must not be sent the folder's token.
    elsewhere = {"SHOAL_URL": f"http://localhost:{cluster.port}", "SHOAL_DATA": cluster.data}
    refused = run_shoal("search", "leaf7", env=elsewhere, check=False)
    assert "SHOAL_TOKEN" in error_line(refused)
    (tmp_path / "token").write_text(cluster.token + "\n")
    run_shoal("search", "leaf7", env=elsewhere | {"SHOAL_TOKEN_FILE": tmp_path / "token"})
    cluster.cli("sign-in", "off")
    assert "p7.html" in run_shoal("search", "leaf7", env=elsewhere).stdout


def test_import_reports_bad_records_and_export_gives_the_rest_back(cluster, tmp_path):
    records = [{"url": f"https://a.test/{n}", "title": "T", "text": f"word{n}"} for n in range(5)]
    lines = [*map(json.dumps, records[:2]), "{broken", *map(json.dumps, records[2:])]
    (tmp_path / "pages.jsonl").write_text("\n".join(lines))
    done = cluster.cli("import", tmp_path / "pages.jsonl", "--wait")
    assert "5 pages" in done.stdout and "line 3" in done.stderr.lower()
    cluster.cli("export", tmp_path / "out.jsonl.gz")
    exported = map(
        json.loads, gzip.decompress((tmp_path / "out.jsonl.gz").read_bytes()).splitlines()
    )
    assert {(r["url"], r["text"]) for r in exported} == {(r["url"], r["text"]) for r in records}
    cluster.cli("export", tmp_path / "repository", "--format", "repository")
    assert len(list((tmp_path / "repository").iterdir())) == 6
    cluster.cli("remove", tmp_path / "pages.jsonl")
    assert cluster.status()["pages"] == 0


def test_crawled_text_cannot_steer_the_terminal(cluster, tmp_path):
    nasty = "\x1b]0;owned\x07 \x9b2J \u202e [bold]x[/bold]"
    record = {"url": "https://a.test/", "title": nasty, "text": f"{nasty} barnacle --force"}
    file = tmp_path / "\x1b]0;owned\x07.jsonl"
    file.write_text(json.dumps(record))
    shown = on_a_terminal(cluster, "import", str(file), "--wait")
    shown += on_a_terminal(cluster, "search", "barnacle", "--force", "-herring")
    shown += on_a_terminal(cluster, "search", "barnacle\x9b", "--json")
    shown += on_a_terminal(cluster, "status") + on_a_terminal(cluster, "why", record["url"])
    assert "[bold]x[/bold]" in shown and "\x1b[1mbarnacle\x1b[0m" in shown
    assert not [code for code in ("\x1b]", "\x07", "\x9b", "\u202e") if code in shown]


def test_a_seed_that_gives_no_pages_fails_with_the_reason(cluster, site, tmp_path):
    assert "404" in error_line(cluster.cli("seed", site.url, "--wait", check=False))
    site.stop()
    assert "reached" in error_line(cluster.cli("seed", site.url + "a/", "--wait", check=False))
    assert "no files" in error_line(cluster.cli("seed", tmp_path, "--wait", check=False))


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["seed"], "Name a URL or a folder"),
        (["seed", "ftp://127.0.0.1/"], "not an http or https URL"),
        (["seed", __file__], "is a file"),
        (["seed", ".", "--base-url", "docs"], "base URL"),
        (["seed", ".", "--header", "no colon"], "Name: value"),
        (["seed", ".", "--ca", __file__], "PEM"),
        (["recrawl", "https://unknown.test/"], "unknown.test"),
        (["shard", "drain", "shard_1"], "last shard"),
        (["shard", "drain", "shard_9"], "shard_1"),
        (["export", "pages.csv"], "--format"),
        (["import", __file__], ".jsonl"),
        (["backup", "missing/folder/file"], "Cannot write"),
        (["serach", "x"], "No such command"),
    ],
)
def test_a_mistake_gets_one_line(shared_cluster, tmp_path, arguments, named):
    assert named in error_line(shared_cluster.cli(*arguments, check=False, cwd=tmp_path))
    assert shared_cluster.status()["sources"] == []


@pytest.mark.parametrize(
    ("option", "text", "named"),
    [
        ("--auth", "\n", "is empty"),
        ("--auth", "ann:\nhunter2\n", "several lines"),
        ("--cookie", "# Netscape\na.test\tFALSE\t/\tFALSE\t0\tid\thunter2=\n", "cookies.txt"),
    ],
)
def test_a_file_of_credentials_is_not_guessed_at(
    shared_cluster, site, tmp_path, option, text, named
):
    (tmp_path / "file").write_text(text)
    done = shared_cluster.cli("seed", site.url, option, f"@{tmp_path / 'file'}", check=False)
    assert named in error_line(done) and "hunter2" not in done.stderr and not site.requests


def test_a_cluster_that_cannot_be_used_gets_one_line(shared_cluster, site):
    site.routes["*"] = "Some other site"
    for env, named in [
        ({"SHOAL_URL": f"http://127.0.0.1:{free_port()}"}, "Cannot reach Shoal"),
        ({"SHOAL_URL": "localhost:8080"}, "must look like"),
        ({"SHOAL_URL": site.url}, "Check SHOAL_URL"),
        ({"SHOAL_TOKEN": "wrong"}, "SHOAL_TOKEN"),
        ({"SHOAL_TOKEN": "", "SHOAL_TOKEN_FILE": "/no/such/file"}, "SHOAL_TOKEN_FILE"),
    ]:
        assert named in error_line(shared_cluster.cli("recrawl", env=env, check=False))


def test_a_role_with_the_wrong_secret_says_so_and_ends(shared_cluster):
    node = shared_cluster.node("crawler", env={"SHOAL_SECRET": "not the one"})
    done = run_shoal("crawler", env=node.env, check=False)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and "Wrong cluster secret" in line
    assert shared_cluster.healthy()
