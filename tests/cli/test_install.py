"""Shoal installed away from the checkout, as users get it."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.support.cluster import Cluster
from tests.support.corpus import linked_pages, write_pages
from tests.support.needs import ROOT, need


def run(*command, cwd=None):
    done = subprocess.run([str(part) for part in command], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A repository of the files that are here now, committed or not."""
    need((ROOT / ".git").exists() and need("git"), "a git checkout")
    clone = tmp_path_factory.mktemp("clone")
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in filter(lambda name: (ROOT / name).is_file(), listed.split("\0")):
        (clone / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, clone / name)
    run("git", "init", cwd=clone)
    run("git", "add", ".", cwd=clone)
    run("git", "-c", "user.name=T", "-c", "user.email=t@a.test", "commit", "-m", "All", cwd=clone)
    return clone


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Both installs go to one place, so that the kernels are compiled once."""
    return tmp_path_factory.mktemp("home")


@pytest.mark.parametrize("kind", ["wheel", "git"])
def test_an_installed_shoal_crawls_and_serves(kind, clone, home, site, tmp_path):
    pip, venv, source = (sys.executable, "-m", "pip"), home / "venv", f"git+{clone.as_uri()}"
    if kind == "wheel":
        run(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, clone)
        source = next(tmp_path.glob("*.whl"))
    run(sys.executable, "-m", "venv", "--clear", "--without-pip", venv)
    run(*pip, "--python", venv / "bin/python", "install", "--no-deps", source)
    # The dependencies are borrowed. A plain path does not bring the checkout's own link along.
    packages = Path(sysconfig.get_path("purelib", vars={"base": venv}))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    installed = sorted(packages.rglob("*"))

    (tmp_path / "common").mkdir()  # A user's own folder of this name must not be imported.
    (tmp_path / "common/__init__.py").write_text("raise SystemExit('The wrong package')")
    site.routes |= {f"/{name}": html for name, html in linked_pages(10).items()}
    env = {"NUMBA_CACHE_DIR": "", "XDG_CACHE_HOME": home / "cache", "PYTHONPATH": ""}
    program = [venv / "bin/shoal"]
    with Cluster(tmp_path, env=env, program=program) as cluster:
        seeds = (site.url + "index.html", write_pages(tmp_path / "docs", 3))
        cluster.cli("seed", *seeds, "--wait", program=program, env=env, cwd=tmp_path)
        assert "p7.html" in cluster.cli("search", "leaf7", program=program, env=env).stdout
        assert cluster.status()["pages"] == 13
        assert "p7.html" in cluster.get("/", q="leaf7").text
        assert cluster.get(f"/copy/{cluster.search('灯塔')['hits'][0]['id']}").ok
        for file in (ROOT / "web/static").iterdir():
            assert cluster.get(f"/static/{file.name}").ok
    assert "compiling" in cluster.log() and any((home / "cache/shoal").rglob("*.nbc"))
    assert sorted(packages.rglob("*")) == installed  # So the install can be read-only.
