"""Waiting for a condition, without guessing how long it takes."""

import time


def wait_for(condition, what="the condition", timeout=60.0, interval=0.05):
    """Return the condition's first true value. `what` may be a function, called on failure."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"Waited {timeout:g} s for {what() if callable(what) else what}")
        time.sleep(interval)
    return value
