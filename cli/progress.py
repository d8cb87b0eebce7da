"""Showing how a long job is going, and waiting for the cluster to finish one."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from cli.client import Client, patiently
from cli.terminal import counted, plain, say
from common.messages.api import Status

_LINE_SECONDS = 5.0


class Step(NamedTuple):
    text: str
    done: float = 0
    total: float | None = None


@contextlib.contextmanager
def meter() -> Iterator[Callable[[Step], None]]:
    """Yield a function that reports a step: as a bar on a terminal, else as a line now and then."""
    if sys.stderr.isatty():
        from rich import progress
        from rich.console import Console

        with progress.Progress(
            progress.SpinnerColumn(),
            progress.BarColumn(24),
            progress.TimeElapsedColumn(),
            progress.TextColumn("{task.description}", markup=False),
            console=Console(stderr=True),
            transient=True,
        ) as bar:
            task = bar.add_task("", total=None)

            def draw(step: Step) -> None:
                # Rich stops the clock of a task that has once been complete.
                done = min(step.done, 0.999 * step.total) if step.total else 0
                bar.update(task, description=plain(step.text), completed=done, total=step.total)

            yield draw
        return
    due, last = time.monotonic() + _LINE_SECONDS / 5, ""

    def log(step: Step) -> None:
        nonlocal due, last
        if time.monotonic() > due and step.text != last:
            due, last = time.monotonic() + _LINE_SECONDS, step.text
            say(step.text)

    yield log


def activity(status: Status) -> Step:
    """Say what keeps the cluster from being idle."""
    waiting = [shard for shard in status.shards if shard.state in ("missing", "loading")]
    crawling = [source for source in status.sources if source.state == "crawling"]
    if status.problem:
        return Step(status.problem)
    if waiting:
        return Step(f"Waiting for {waiting[0].name}, which is {waiting[0].state}")
    if move := status.move:
        total = move.slots_done + move.slots_left
        text = f"Moving slots from {move.source} to {move.target}: {move.slots_done} of {total}"
        return Step(text, move.slots_done, total)
    if crawling:
        queued = sum(source.queued for source in crawling)
        if queued and not any(node.role == "crawler" for node in status.nodes):
            return Step("Waiting for a crawler to join")
        pages = sum(source.pages for source in crawling)
        text = f"Crawling: {queued:,} queued, {counted(status.pages, 'page')} in the index"
        return Step(text, pages, pages + queued)
    return Step("Analysing links" if status.analysing else "Finishing")


def idle_or_crawling(status: Status) -> bool:
    """End a wait for other work, which a crawl could outlast by days."""
    return status.idle or any(s.state == "crawling" and s.queued for s in status.sources)


def wait_for(client: Client, done: Callable[[Status], bool] = lambda status: status.idle) -> Status:
    started = time.monotonic()
    with meter() as show:
        while not done(status := patiently(client.status)):
            show(activity(status))
            # Short jobs return promptly, and long ones are not slowed by being watched.
            time.sleep(min(0.5, max(0.05, (time.monotonic() - started) / 100)))
    return status
