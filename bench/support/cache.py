"""What is fetched or built once and kept: corpora, and the peers' own environments."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.needs import need


def cache_folder():
    # OpenSearch runs as another user than root, who could not read root's home.
    default = "/var/cache/shoal/bench" if os.getuid() == 0 else "~/.cache/shoal/bench"
    chosen = os.environ.get("SHOAL_BENCH_CACHE") or default
    return Path(chosen).expanduser().absolute()


def cached(name, build):
    """Return the cache's folder of this name, which `build(folder)` makes if it is missing."""
    folder = cache_folder() / name
    unfinished = folder.with_name(f"{folder.name}.unfinished")
    if not folder.exists() or unfinished.exists():
        print(f"Preparing {folder}", file=sys.stderr)
        folder.parent.mkdir(parents=True, exist_ok=True)
        unfinished.touch()  # Environments hold their own path, so none can be renamed into place.
        shutil.rmtree(folder, ignore_errors=True)
        build(folder)
        unfinished.unlink()
    return folder.resolve()


def run(*command, **options):
    """Run a program to its end, and return what it printed."""
    parts = [str(part) for part in command]
    done = subprocess.run(parts, capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{parts}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}"
    return done.stdout


def peer_python(*requirements):
    """Return the Python of an environment that holds these packages and not Shoal's."""

    def build(folder):
        run(sys.executable, "-m", "venv", folder)
        run(folder / "bin/pip", "install", *requirements)

    name = "".join(c for c in "-".join(requirements) if c.isalnum() or c in "-.")
    return cached(f"peers/{name}", build) / "bin/python"


def conda_environment(package):
    def build(folder):
        run(need("micromamba"), "create", "-y", "-q", "-p", folder, "-c", "conda-forge", package)

    return cached(package, build)
