"""Where Numba keeps the compiled kernels, and `shoal compile`, which puts them there."""

import contextlib
import fcntl
import os
import sys
import zlib
from pathlib import Path

import click

from cli.options import setting_option
from cli.terminal import say

_INSTALL = Path(__file__).resolve().parent.parent


def kernel_cache(data: Path) -> Path:
    """Prefer the user's cache folder, so that a new data folder does not compile again."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return Path(chosen)
    folder = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "shoal")
    with contextlib.suppress(OSError):
        if folder.is_absolute():  # It is not if the user has no home.
            folder.mkdir(0o700, parents=True, exist_ok=True)
    return (folder if os.access(folder, os.W_OK) else data / "cache") / "kernels"


def compiled_mark(cache: Path) -> Path:
    """Return the file that shows that `shoal compile` has run on this code.

    It only saves time and memory: a slave compiles whatever it finds missing.
    """
    files = (f for part in ("slave/index", "common/text") for f in (_INSTALL / part).rglob("*.py"))
    # Whole seconds, which are all that an image's layers keep.
    state = sorted((str(file), int(file.stat().st_mtime)) for file in files)
    return cache / f"compiled-{zlib.crc32(ascii((sys.version, state)).encode()):08x}"


@click.command("compile", params=[setting_option("data", metavar="DIR")])
def compile_kernels(data: str) -> None:
    """Compile the search kernels ahead of the first start.

    'shoal up' does this by itself. A slave that has to compile keeps the compiler's memory.

    \b
    Example:
      shoal compile
    """
    cache = kernel_cache(Path(data).expanduser().absolute())
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / "compiling").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Clusters that start together compile once.
        if not (mark := compiled_mark(cache)).exists():
            say("First start: compiling the search kernels, which can take half a minute.")
            os.environ["NUMBA_CACHE_DIR"] = str(cache)
            from slave.index import warm_up

            warm_up()
            mark.touch()
