"""How often one address may ask, or guess at a token.

The tables are of fixed size, in memory that a node's workers share. They hold no addresses.
"""

import ipaddress
import math
import mmap
import time

from web.errors import TooOftenError

BURST_SECONDS = 10
GUESSES = 10
SECONDS_PER_GUESS = 6
_ROWS = 1 << 16


class Limits:
    def __init__(self, rate: int) -> None:
        self._seconds_per_request = 1 / rate if rate > 0 else 0.0
        # A row holds the time at which its clients will have paid for all that they have used.
        self._requests = memoryview(mmap.mmap(-1, 8 * _ROWS)).cast("d")
        self._guesses = memoryview(mmap.mmap(-1, 8 * _ROWS)).cast("d")
        self._last_guesses = memoryview(mmap.mmap(-1, 8 * _ROWS)).cast("q")

    def count_request(self, address: str) -> None:
        row, now = _row(address), time.monotonic()
        paid_at = max(self._requests[row], now) + self._seconds_per_request
        if paid_at > now + BURST_SECONDS:
            raise TooOftenError("Too many requests from this address.", 1)
        self._requests[row] = paid_at

    def allow_guess(self, address: str) -> None:
        wait = self._guesses[_row(address)] - time.monotonic() - (GUESSES - 1) * SECONDS_PER_GUESS
        if wait > 0:
            raise TooOftenError("Too many wrong tokens from this address.", math.ceil(wait))

    def count_wrong_guess(self, address: str, guess: bytes) -> None:
        row = _row(address)
        # A script that repeats an old token learns nothing, and must not lock its owner out.
        if self._last_guesses[row] != hash(guess):
            self._last_guesses[row] = hash(guess)
            self._guesses[row] = max(self._guesses[row], time.monotonic()) + SECONDS_PER_GUESS


def _row(address: str) -> int:
    if ":" not in address:
        return hash(address) % _ROWS
    try:
        parsed = ipaddress.IPv6Address(address)
    except ValueError:  # Some proxies append the client's port.
        return hash(address.rpartition(":")[0]) % _ROWS
    # One subscriber has a whole /64.
    return hash(str(parsed.ipv4_mapped or parsed.packed[:8].hex())) % _ROWS
