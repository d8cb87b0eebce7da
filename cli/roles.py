"""`shoal master`, `slave`, `crawler` and `web`: prepare this process, then run one node in it."""

import contextlib
import dataclasses
import functools
import importlib
import os
from typing import Any

import click

from cli.folder import DataFolder, local_url
from cli.kernels import kernel_cache
from cli.options import setting_option, settings_of
from common.settings import Settings


def run_role(role: str, **values: Any) -> None:
    from gevent import monkey

    monkey.patch_all()
    import logging  # After the patch, since it makes locks.

    import common.logs

    level = logging.getLevelNamesMapping()[values["log_level"].upper()]
    common.logs.start(values["name"] or role, level)
    os.umask(0o077)  # The databases may hold pages from behind a sign-in.
    folder = DataFolder(values["data"])
    folder.create()
    settings = with_secrets(Settings(**values), folder, token=role == "web")
    os.environ["NUMBA_CACHE_DIR"] = str(kernel_cache(folder.path))
    # Shoal multiplies no dense matrices, so BLAS threads would only cost memory and start-up time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A `web` or `common` in the current folder must not stand in for ours in a child process.
    os.environ["PYTHONSAFEPATH"] = "1"
    with contextlib.ExitStack() as stack:
        if role == "web":
            url = local_url(settings.bind, settings.port)
            stack.enter_context(folder.published(url, settings.token))
        importlib.import_module(f"{role}.node").run(settings)


def with_secrets(settings: Settings, folder: DataFolder, *, token: bool) -> Settings:
    """Take from the data folder, or else generate there, the secrets that were not given."""
    return dataclasses.replace(
        settings,
        data=str(folder.path),
        secret=settings.secret or folder.secret("secret"),
        token=settings.token or (folder.secret("token") if token else ""),
    )


def _command(role: str, summary: str, example: str) -> click.Command:
    return click.Command(
        role,
        params=[setting_option(name) for name in settings_of(role)],
        callback=functools.partial(run_role, role),
        help=f"{summary}\n\nWithout --secret, the cluster secret is the file 'secret' in the data "
        f"folder, which is generated if it is missing.\n\n\b\nExample:\n  shoal {role} {example}",
    )


master = _command(
    "master",
    "Run a master, which routes queries and pages and plans the crawl.",
    "--bind 0.0.0.0 --db mysql://shoal:PASSWORD@db/shoal --redis redis://cache",
)
slave = _command(
    "slave",
    "Run a slave, which stores and searches a shard.",
    "--masters master1,master2 --db mysql://shoal:PASSWORD@db/shoal",
)
crawler = _command(
    "crawler", "Run a crawler, which fetches and reads pages.", "--masters master1,master2"
)
web = _command(
    "web",
    "Run a web node, which serves the search page and the API.",
    "--masters master1,master2 --port 8080",
)
