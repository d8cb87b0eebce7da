"""Sending the pages of a folder or an imported file, which this process reads, to the cluster."""

import contextlib
import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Literal, Protocol

from cli.client import Client, patiently
from cli.progress import Step, meter
from cli.terminal import warn
from common.errors import ShoalError
from common.messages.api import SourceStatus
from common.messages.crawl import Outcome
from common.messages.transfer import BeginReading, FinishReading, Reading, Upload
from common.source import Rules

_IN_FLIGHT = 3
_HEARTBEAT_SECONDS = 15.0


class Reader(Protocol):
    @property
    def total(self) -> int | None: ...
    @property
    def complete(self) -> bool: ...
    @property
    def problems(self) -> list[str]: ...
    def batches(self) -> Iterator[list[Outcome]]: ...


def upload(
    client: Client, kind: Literal["folder", "import"], seed: str, rules: Rules, reader: Reader
) -> SourceStatus:
    reading = client.transfer(BeginReading(kind, seed, rules))
    try:
        _send(client, reading, reader)
    except BaseException:
        # Without this, the cluster would stay busy until it gave the reading up.
        with contextlib.suppress(ShoalError):
            client.transfer_once(FinishReading(reading, complete=False))
        raise
    for problem in reader.problems:
        warn(problem)
    return client.transfer(FinishReading(reading, reader.complete))


def _send(client: Client, reading: Reading, reader: Reader) -> None:
    over = threading.Event()

    def send(batch: list[Outcome]) -> None:
        patiently(lambda: over.is_set() or client.transfer_once(Upload(reading, batch)))

    def beat() -> None:
        """Keep the reading open through a run of files that are slow to read."""
        while not over.wait(_HEARTBEAT_SECONDS):
            with contextlib.suppress(ShoalError):  # The next real upload meets the same error.
                send([])

    threading.Thread(target=beat, daemon=True).start()
    flying: deque[tuple[Future[None], set[str]]] = deque()
    read = 0
    with ThreadPoolExecutor(_IN_FLIGHT) as pool, meter() as show, contextlib.ExitStack() as end:
        end.callback(over.set)  # After a failure, the pool must not wait for others' retries.
        for batch in reader.batches():
            urls = {outcome.url for outcome in batch}
            # If a file names a URL twice, its last record must also be the last to arrive.
            while len(flying) == _IN_FLIGHT or any(urls & earlier for _, earlier in flying):
                flying.popleft()[0].result()
            flying.append((pool.submit(send, batch), urls))
            read += len(batch)
            of = f" of {reader.total:,}" if reader.total else ""
            show(Step(f"Reading: {read:,}{of}", read, reader.total or None))
        for sent, _ in flying:
            sent.result()
