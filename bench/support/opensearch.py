"""One OpenSearch node from conda-forge, with its default heap, on private ports."""

import itertools
import json
import os
import shutil
import tempfile
from pathlib import Path

import requests

from bench.support.cache import conda_environment, run
from cli.ports import free_port
from tests.support.process import Process


class OpenSearch(Process):
    """Starts empty. It refuses to run as root, so root runs it as nobody, in its own folder."""

    def __init__(self):
        environment = conda_environment("opensearch")
        self._folder = tempfile.TemporaryDirectory(prefix="opensearch-")
        folder = Path(self._folder.name)
        self.home, port = environment / "libexec/opensearch", free_port()
        self.java_home = environment / "lib/jvm"
        self.url = f"http://127.0.0.1:{port}"
        self._session = requests.Session()
        self._session.trust_env = False
        shutil.copytree(self.home / "config", folder / "config")
        options = folder / "config/jvm.options"
        options.write_text(options.read_text().replace("=logs/", f"={folder}/"))
        (self.home / "plugins").mkdir(exist_ok=True)
        settings = {
            "discovery.type": "single-node",
            "network.host": "127.0.0.1",
            "http.port": port,
            "transport.port": free_port([port]),
            "path.data": folder / "data",
            "path.logs": folder / "logs",
            "cluster.routing.allocation.disk.threshold_enabled": "false",
        }
        command = [self.home / "bin/opensearch", *(f"-E{k}={v}" for k, v in settings.items())]
        env = {"OPENSEARCH_JAVA_HOME": self.java_home, "OPENSEARCH_PATH_CONF": folder / "config"}
        if os.getuid() == 0:
            run("chown", "-R", "nobody", folder)
            command[:0] = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
        super().__init__(command, folder / "opensearch.log", env, cwd=folder)

    def ready(self):
        try:
            return self._session.get(f"{self.url}/_cluster/health", timeout=5).ok
        except requests.RequestException:
            return False

    def call(self, method, path, body=None, lines=None):
        """Send `body` as JSON, or `lines` as one JSON value a line, and return the answer."""
        text = "".join(f"{json.dumps(line)}\n" for line in lines or ([body] if body else []))
        headers = {"Content-Type": "application/json"}
        response = self._session.request(method, self.url + path, data=text, headers=headers)
        assert response.ok, response.text[:2000]
        return response.json()

    def load(self, index, definition, documents):
        """Create an index, add the documents, and merge it to one segment a shard."""
        self.call("PUT", f"/{index}", definition)
        documents = iter(documents)
        while batch := list(itertools.islice(documents, 500)):
            lines = [line for document in batch for line in ({"index": {}}, document)]
            answer = self.call("POST", f"/{index}/_bulk", lines=lines)
            assert not answer["errors"], next(i for i in answer["items"] if "error" in i["index"])
        for step in ("_refresh", "_forcemerge?max_num_segments=1", "_flush", "_refresh"):
            self.call("POST", f"/{index}/{step}")
