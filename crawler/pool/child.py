"""The extraction process: answers each job of a batch with its outcome, in order."""

import gc
import os
import resource
import signal
from contextlib import suppress
from email.utils import formatdate

from common.children import join_parent
from common.messages.crawl import Outcome
from common.page import MAX_BODY_BYTES
from crawler.pool.jobs import Batch, Job, cpu_seconds
from crawler.pool.outcomes import Judge

MAX_MEMORY = 1536 << 20


def main() -> None:
    channel = join_parent(background=True)
    with suppress(ValueError, OSError):  # macOS has no such limit, and a lower one may be set.
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    gc.set_threshold(20_000)  # A page makes thousands of short-lived objects, and no cycles.
    channel.send("")
    judge = None
    with suppress(OSError):
        while batch := channel.receive(Batch):
            if judge is None or judge.source != batch.source:
                judge = Judge(batch.source)
            for job in batch.jobs:
                channel.send(_run(judge, job))


def _run(judge: Judge, job: Job) -> Outcome:
    try:
        if job.path and not _load(job):
            return Outcome(job.url, "too-large", f"It is over {MAX_BODY_BYTES >> 20} MiB.")
        # Processor time, so that a busy machine fails no page. The signal ends the process.
        signal.setitimer(signal.ITIMER_PROF, cpu_seconds(job))
        return judge.outcome(job)
    except MemoryError:
        return Outcome(job.url, "unreadable", f"Reading it took over {MAX_MEMORY >> 20} MiB.")
    except BaseException as error:  # A panic in a Rust library is not an Exception.
        # An OSError's full text would show the file's path on this machine.
        cause = (isinstance(error, OSError) and error.strerror) or str(error)
        cause = " ".join((cause or type(error).__name__).split())[:200].rstrip(".")
        return Outcome(job.url, "unreadable", cause.encode(errors="replace").decode() + ".")
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def _load(job: Job) -> bool:
    with open(job.path, "rb", buffering=0) as file:
        facts = os.fstat(file.fileno())
        if facts.st_size > MAX_BODY_BYTES:
            return False
        job.body = file.readall()
    job.headers["last-modified"] = formatdate(max(0, facts.st_mtime), usegmt=True)
    return True


if __name__ == "__main__":
    main()
