"""MySQL and Redis servers on private ports and folders."""

import getpass
import itertools
import os
import secrets
import subprocess
from pathlib import Path

import pymysql
import redis

from cli.ports import free_port
from tests.support.needs import need
from tests.support.process import Process

# Tests kill processes, never the machine, so a commit need not wait for the disk.
QUICK_MYSQL = ("--innodb-flush-log-at-trx-commit=2", "--innodb-doublewrite=0")


class MySql(Process):
    """MariaDB, or the MySQL server that SHOAL_TEST_MYSQLD names."""

    user = "shoal"

    def __init__(self, folder, options=QUICK_MYSQL):
        self.folder, self.port, self.password = Path(folder), free_port(), secrets.token_hex(8)
        self._numbers = itertools.count(1)
        self._mysqld = os.environ.get("SHOAL_TEST_MYSQLD")
        self._shared = ["--no-defaults", f"--datadir={self.folder / 'data'}"]
        self._shared += [f"--user={getpass.getuser()}", f"--tmpdir={self.folder}"]
        command = [need(self._mysqld or "mariadbd"), *self._shared, *options]
        command += ["--bind-address=127.0.0.1", f"--port={self.port}", "--socket=mysql.sock"]
        command += [f"--init-file={self.folder / 'init.sql'}", "--max-connections=1000"]
        if self._mysqld:
            command += ["--mysqlx=OFF", "--skip-log-bin", "--performance-schema=OFF"]
        super().__init__(command, self.folder / "mysql.log")

    @property
    def url(self):
        """Names the databases `shoal_*`. Use `new_url` for ones that no other test has used."""
        return self.url_for("shoal")

    def url_for(self, name):
        return f"mysql://{self.user}:{self.password}@127.0.0.1:{self.port}/{name}"

    def new_url(self):
        return self.url_for(f"t{next(self._numbers)}")

    def connect(self, database=None):
        return pymysql.connect(
            host="127.0.0.1",
            port=self.port,
            user=self.user,
            password=self.password,
            database=database,
            autocommit=True,
        )

    def query(self, sql, *parameters):
        with self.connect() as connection, connection.cursor() as cursor:
            cursor.execute(sql, parameters or None)
            return cursor.fetchall()

    def ready(self):
        try:
            return bool(self.query("SELECT 1"))
        except pymysql.Error:
            return False

    def start(self, **waiting):
        if not (self.folder / "data").exists():
            self._install()
        return super().start(**waiting)

    def _install(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        account = f"'{self.user}'@'127.0.0.1'"
        (self.folder / "init.sql").write_text(
            f"CREATE USER IF NOT EXISTS {account} IDENTIFIED BY '{self.password}';\n"
            f"GRANT ALL ON *.* TO {account} WITH GRANT OPTION;\n"
        )
        if self._mysqld:
            command = [self._mysqld, *self._shared, "--initialize-insecure"]
        else:
            command = [need("mariadb-install-db"), *self._shared, "--skip-test-db"]
        done = subprocess.run([*command, *QUICK_MYSQL], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


class Redis(Process):
    """Keeps nothing on disk unless its options say so: a restart wipes it."""

    DATABASES = 1024

    def __init__(self, folder, options=()):
        self.folder, self.port = Path(folder), free_port()
        self._numbers = itertools.cycle(range(1, self.DATABASES))
        command = [need("redis-server"), "--bind", "127.0.0.1", "--port", self.port, "--save", ""]
        command += ["--dir", self.folder, "--databases", self.DATABASES, *options]
        super().__init__(command, self.folder / "redis.log")

    @property
    def url(self):
        """Names database 0. Use `new_url` for one that no other test has used."""
        return f"redis://127.0.0.1:{self.port}"

    def new_url(self):
        return f"{self.url}/{next(self._numbers)}"

    def connect(self):
        return redis.Redis.from_url(self.url)

    def ready(self):
        try:
            with self.connect() as client:
                return client.ping()
        except redis.AuthenticationError:
            return True
        except redis.RedisError:
            return False
