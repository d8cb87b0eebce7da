"""Shoal as it is benchmarked: on MySQL and Redis, both as durable as Compose runs them."""

import contextlib
from pathlib import Path

from tests.support.cluster import Cluster
from tests.support.servers import MySql, Redis

_MYSQL = (
    "--innodb-buffer-pool-size=512M",
    "--loose-innodb-log-file-size=512M",  # MariaDB has this one, and MySQL the next.
    "--loose-innodb-redo-log-capacity=512M",
)


@contextlib.contextmanager
def shoal_stack(folder, shards=2, **options):
    """Yield a running `Cluster`, which also has `.mysql` and `.redis_server`."""
    folder = Path(folder).absolute()
    with (
        MySql(folder / "mysql", _MYSQL) as mysql,
        Redis(folder / "redis", ("--appendonly", "yes")) as redis,
        Cluster(folder / "shoal", shards, mysql.url, redis.url, **options) as cluster,
    ):
        cluster.mysql, cluster.redis_server = mysql, redis
        yield cluster
