"""`bench/run`: run the named parts in one session, and print Markdown tables."""

import contextlib
import os
import platform
import sys
import tempfile
import time
from pathlib import Path

import click
import psutil
import pytest

from bench import endurance, ingest, scale, search, width
from bench.support.cache import cache_folder
from bench.support.corpus import SITES
from bench.support.session import Session

PARTS = {
    "folder": ingest.folder,
    "crawl": ingest.crawl,
    "search": search.run,
    "width": width.run,
    "scale": scale.run,
    "fan-out": scale.fan_out,
    "failover": endurance.failover,
    "soak": endurance.soak,
}
APART = ("relevance", "kernels", "coverage")  # Programs with options of their own.


def _numbers(_context, _option, text):
    try:
        return [int(number) for number in text.split(",")]
    except ValueError as error:
        raise click.BadParameter("Write whole numbers, parted by commas.") from error


@click.command(context_settings={"show_default": True})
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--cache", envvar="SHOAL_BENCH_CACHE", help="Where corpora and peers are kept.")
@click.option(
    "--site",
    "sites",
    multiple=True,
    type=click.Choice(list(SITES)),
    help="Use these sites in place of the whole docs corpus, for a quick trial.",
)
@click.option("--seconds", default=5, help="The length of each run under load.")
@click.option("--warm", default=30, help="Seconds of load with which the JVM is warmed.")
@click.option("--pages", default="20000,100000", callback=_numbers, help="Sizes for 'scale'.")
@click.option("--minutes", default=30.0, help="The length of 'soak'.")
@click.option("--shards", default="2,8,32", callback=_numbers, help="Counts for 'fan-out'.")
def main(parts, cache, sites, **options):
    """Measure Shoal beside its peers. Without PARTS, all run but the long 'soak'.

    'bench/run relevance', 'kernels' and 'coverage' run apart, and have their own --help.
    """
    if cache:
        os.environ["SHOAL_BENCH_CACHE"] = cache
    print(_machine())
    cache_folder().mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        # Not the system's temporary folder, which may be in memory.
        work = stack.enter_context(tempfile.TemporaryDirectory(prefix="run-", dir=cache_folder()))
        session = Session(Path(work), stack, sites, **options)
        for name in parts or [name for name in PARTS if name != "soak"]:
            started = time.monotonic()
            try:
                PARTS[name](session)
            except (pytest.skip.Exception, pytest.fail.Exception) as missing:
                raise click.ClickException(missing.msg) from missing
            print(f"({name} took {time.monotonic() - started:.0f} s)", file=sys.stderr)


def _machine():
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    return (
        f"{next(models, platform.machine())}, {os.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, Python {platform.python_version()}"
    )


if __name__ == "__main__":
    if sys.argv[1:] and sys.argv[1] in APART:
        os.execv(sys.executable, [sys.executable, "-m", f"bench.{sys.argv[1]}", *sys.argv[2:]])
    main(prog_name="bench/run")
