"""The frontier in Redis. Ids travel and are stored as eight bytes."""

import logging
import os
from array import array
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import unquote, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry
from redis.sentinel import Sentinel

from common.errors import InvalidError, UnavailableError

log = logging.getLogger(__name__)

_FORM = (
    "Write redis://[:password@]host:port[/DB], rediss://… for TLS, or "
    "redis+sentinel://[:password@]host:port,host:port/SERVICE[/DB]."
)
_TIMEOUT_SECONDS = 3

# KEYS[1] is the prefix of the source's keys, and holds the token of its last reset. A flushed
# Redis lacks the token and a replaced master has an old one, so neither goes unnoticed.
_GUARD = """
local prefix = KEYS[1]
if redis.call('GET', prefix) ~= ARGV[1] then return redis.error_reply('the frontier is lost') end
"""
_PUSH = """
local added = {}
for at = 3, #ARGV, 2 do
  local origin, ids, queued = ARGV[at], ARGV[at + 1], false
  for start = 1, #ids, 8 do
    local id = string.sub(ids, start, start + 7)
    if redis.call('SADD', prefix .. ':seen', id) == 1 or ARGV[2] == 'again' then
      added[#added + 1] = id
      if origin ~= '' then queued = redis.call('RPUSH', prefix .. ':queue:' .. origin, id) end
    end
  end
  if queued then redis.call('SADD', prefix .. ':origins', origin) end
end
return table.concat(added)
"""
_TAKE = """
return table.concat(redis.call('LPOP', prefix .. ':queue:' .. ARGV[2], ARGV[3]) or {})
"""
_RESET = """
local prefix = KEYS[1]
for _, origin in ipairs(redis.call('SMEMBERS', prefix .. ':origins')) do
  redis.call('UNLINK', prefix .. ':queue:' .. origin)
end
redis.call('UNLINK', prefix, prefix .. ':seen', prefix .. ':origins')
if ARGV[1] ~= '' then redis.call('SET', prefix, ARGV[1]) end
"""


def connect(url: str) -> redis.Redis:
    # No retries: a script that ran but timed out would call its new URLs old the second time.
    options: dict[str, Any] = {
        "socket_timeout": _TIMEOUT_SECONDS,
        "socket_connect_timeout": _TIMEOUT_SECONDS,
        "retry": Retry(NoBackoff(), 0),
    }
    try:
        parts = urlsplit(url)
        if parts.scheme != "redis+sentinel":
            return redis.Redis.from_url(url, **options)
        hosts = [urlsplit(f"//{host}") for host in parts.netloc.rpartition("@")[2].split(",")]
        service, _, number = parts.path[1:].partition("/")
        options["password"] = unquote(parts.password or "") or None
        addresses = [(host.hostname or "", host.port or 26379) for host in hosts]
        sentinel: Any = Sentinel(addresses, sentinel_kwargs=options)
        client: redis.Redis = sentinel.master_for(service, db=int(number or 0), **options)
    except ValueError:
        # The error could repeat the URL, which holds a password.
        raise InvalidError(f"The Redis URL is not understood. {_FORM}") from None
    return client


class RedisFrontier:
    def __init__(self, client: redis.Redis, cluster: int) -> None:
        self._cluster = cluster
        self._tokens: dict[int, bytes] = {}
        self._push = client.register_script(_GUARD + _PUSH)
        self._take = client.register_script(_GUARD + _TAKE)
        self._reset = client.register_script(_RESET)

    def reset(self, source: int) -> None:
        self._tokens[source] = os.urandom(8)
        self._run(self._reset, source)

    def drop(self, source: int) -> None:
        self._tokens.pop(source, None)
        self._run(self._reset, source)

    def add(self, source: int, ids: Mapping[str, Sequence[int]]) -> set[int]:
        pairs = (part for item in ids.items() for part in (item[0], array("q", item[1]).tobytes()))
        return set(self._run(self._push, source, "once", *pairs))

    def requeue(self, source: int, origin: str, ids: Sequence[int]) -> None:
        self._run(self._push, source, "again", origin, array("q", ids).tobytes())

    def take(self, source: int, origin: str, count: int) -> list[int]:
        return self._run(self._take, source, origin, count)

    def _run(self, script: Any, source: int, *args: str | bytes | int) -> list[int]:
        with _faults():
            key = f"shoal:{self._cluster:x}:{source}"
            return array("q", script([key], [self._tokens.get(source, b""), *args]) or b"").tolist()


def check(client: redis.Redis) -> None:
    """Make sure that Redis answers, and warn if it may evict."""
    with _faults():
        client.ping()
    with suppress(redis.RedisError):  # Hosted servers often hide their settings.
        settings: Any = client.config_get("maxmemory-policy")
        if (policy := settings.get("maxmemory-policy", "noeviction")).startswith("allkeys"):
            log.warning("Redis may evict (%s), which slows crawls. Set it to noeviction.", policy)


@contextmanager
def _faults() -> Iterator[None]:
    try:
        yield
    except redis.RedisError as error:
        raise UnavailableError(
            f"Cannot use Redis: {str(error).rstrip('.')}. Check SHOAL_REDIS, and that it is up."
        ) from error
