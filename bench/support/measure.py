"""Clocks, memory readings, and Markdown tables to print them in."""

import contextlib
import time

import psutil


def timed(work, *arguments, **options):
    started = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - started


def percentile(values, share):
    return sorted(values)[min(len(values) - 1, int(share * len(values)))]


def pss(*pids, children=True):
    """Return the proportional set size in MB: memory that processes share counts once."""
    total = 0
    for pid in pids:
        with contextlib.suppress(psutil.NoSuchProcess):
            process = psutil.Process(pid)
            total += process.memory_full_info().pss / 1e6
            total += pss(*(child.pid for child in process.children())) if children else 0
    return total


def duration(seconds):
    if seconds < 1:
        return f"{seconds * 1000:.{1 if seconds < 0.1 else 0}f} ms"
    return f"{seconds:,.{1 if seconds < 100 else 0}f} s"


def print_table(title, columns, rows):
    print(f"\n### {title}\n")
    for row in (columns, ["---"] * len(columns), *rows):
        print(f"| {' | '.join(map(str, row))} |", flush=True)
