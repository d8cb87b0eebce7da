"""Server settings. Each is a command-line option and a `SHOAL_*` variable of the same name."""

from dataclasses import dataclass, field
from typing import Any

NODES = ("master", "slave", "crawler", "web")


def _setting(default: object, roles: tuple[str, ...], text: str) -> Any:
    return field(default=default, metadata={"roles": roles, "help": text})


@dataclass(frozen=True, repr=False)  # No repr: it would put secrets into logs.
class Settings:
    data: str = _setting("shoal-data", NODES, "Folder for embedded storage, secrets and caches.")
    name: str = _setting("", NODES, "This node's name in status. By default host and process id.")
    secret: str = _setting("", NODES, "The cluster secret, which every node must share.")
    log_level: str = _setting("info", NODES, "The least important messages that are logged.")
    masters: str = _setting(
        "127.0.0.1",
        ("slave", "crawler", "web"),
        "The masters, as HOST or HOST:PORT, parted by commas.",
    )
    bind: str = _setting("127.0.0.1", ("master", "web"), "The address to listen on.")
    web_port: int = _setting(6666, ("master",), "The master's port for web nodes.")
    node_port: int = _setting(6667, ("master",), "The master's port for slaves and crawlers.")
    tls_cert: str = _setting("", ("master",), "PEM certificate that turns TLS on for both ports.")
    tls_key: str = _setting("", ("master",), "PEM key of that certificate.")
    tls_ca: str = _setting(
        "", ("slave", "crawler", "web"), "Use TLS to the master, and trust this PEM certificate."
    )
    db: str = _setting(
        "", ("master", "slave"), "mysql://user:password@host:port/NAME. By default SQLite."
    )
    redis: str = _setting(
        "", ("master",), "redis://, rediss:// or redis+sentinel:// URL. By default in-process."
    )
    shards: int = _setting(1, ("master",), "How many shards a new cluster starts with.")
    grow: bool = _setting(True, ("master",), "Give each slave that has no shard a new one.")
    patient: bool = _setting(True, ("master",), "Wait for a MySQL or Redis that is down at start.")
    query_log_days: int = _setting(30, ("master",), "Days to keep query counts. 0 keeps none.")
    replica: bool = _setting(False, ("slave",), "Follow a shard, and take over if its writer dies.")
    workers: int = _setting(
        0, ("crawler", "web"), "Worker processes. By default chosen from the number of cores."
    )
    port: int = _setting(8080, ("web",), "The port of the search page and the API.")
    token: str = _setting("", ("web",), "The admin token.")
    read_key: str = _setting("", ("web",), "A key that can search and read, but change nothing.")
    hosts: str = _setting("", ("web",), "Host names that this site answers to, parted by commas.")
    origins: str = _setting("", ("web",), "Origins that may embed the search box.")
    rate_limit: int = _setting(
        50, ("web",), "Requests a second that one address may make. 0 turns the limit off."
    )
    proxies: int = _setting(0, ("web",), "How many reverse proxies stand in front of this node.")
