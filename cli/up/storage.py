"""Trying MySQL and Redis before any role starts, so that a wrong URL is reported once."""

from pathlib import Path

from common.settings import Settings


def check_storage(settings: Settings) -> None:
    if settings.db or settings.redis:
        from concurrent.futures import ProcessPoolExecutor
        from multiprocessing import get_context

        # In a child, or the drivers would stay in the supervisor's memory for good.
        with ProcessPoolExecutor(1, get_context("fork")) as child:
            child.submit(_try, settings).result()


def _try(settings: Settings) -> None:
    import logging

    logging.disable()  # The master gives any warning itself.
    if settings.db:
        from common.sql import open_server

        open_server(settings.db, Path(settings.data)).names()
    if settings.redis:
        from master.crawl import redis_frontier

        redis_frontier.check(redis_frontier.connect(settings.redis))
