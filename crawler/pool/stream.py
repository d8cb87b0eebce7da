"""Running a long series of jobs on all cores, for folders and imported files."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from time import monotonic

from common.messages.crawl import Outcome
from common.messages.transfer import BATCH_BYTES
from common.source import Source
from crawler.pool.jobs import Job
from crawler.pool.workers import Workers

_CHUNK_ITEMS = 64
_CHUNK_BYTES = 1 << 20
_BATCH_SECONDS = 2.0  # A slow folder still shows progress, and its first pages.
_OUTCOME_BYTES = 200

# A job with the size of its input, or an outcome that is known without any work.
Item = tuple[Job, int] | Outcome


def weight(outcome: Outcome) -> int:
    """Estimate the bytes that an outcome takes on the wire."""
    urls = len(outcome.links) + len(outcome.refused) + len(outcome.sitemaps)
    return _OUTCOME_BYTES * (1 + urls) + (outcome.page.size if outcome.page else 0)


def outcome_batches(source: Source, items: Iterable[Item]) -> Iterator[list[Outcome]]:
    """Yield the outcomes in batches. Of two for one URL, the later one counts."""
    batch: dict[str, Outcome] = {}
    size, started = 0, monotonic()
    for outcomes in _run_chunks(source, _chunks(items)):
        for outcome in outcomes:
            batch[outcome.url] = outcome
            size += weight(outcome)
        if size >= BATCH_BYTES or monotonic() - started > _BATCH_SECONDS:
            yield list(batch.values())
            batch, size, started = {}, 0, monotonic()
    if batch:
        yield list(batch.values())


def _chunks(items: Iterable[Item]) -> Iterator[list[Item]]:
    chunk: list[Item] = []
    size = 0
    for item in items:
        chunk.append(item)
        size += 0 if isinstance(item, Outcome) else item[1]
        if len(chunk) >= _CHUNK_ITEMS or size >= _CHUNK_BYTES:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _run_chunks(source: Source, chunks: Iterator[list[Item]]) -> Iterator[list[Outcome]]:
    workers = Workers()

    def run(chunk: list[Item]) -> list[Outcome]:
        jobs = [item[0] for item in chunk if not isinstance(item, Outcome)]
        done = iter(workers.run(source, jobs))
        return [item if isinstance(item, Outcome) else next(done) for item in chunk]

    threads = ThreadPoolExecutor(workers.count)
    ahead: deque[Future[list[Outcome]]] = deque()
    try:
        for chunk in chunks:
            ahead.append(threads.submit(run, chunk))
            # Enough to keep the children busy while the caller uploads a batch.
            if len(ahead) > 8 * workers.count:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        workers.close()
