"""A cluster of separately started roles, as an operator runs it on several machines."""

import secrets
import threading
from urllib.parse import urlsplit

from cli.ports import free_port
from tests.cluster.relay import Relay
from tests.support.cluster import SHOAL, Api
from tests.support.process import Process
from tests.support.waiting import wait_for


class Node(Process):
    def __init__(self, name, role, log, env, network):
        super().__init__([*SHOAL, role], log, env | {"SHOAL_NAME": name})
        self.name, self.role, self.network = name, role, network


class Layout(Api):
    """With `relayed`, each node reaches the others through relays that `node.network` cuts."""

    def __init__(self, folder, db="", redis="", masters=1, relayed=False, env=None):
        self.folder, self.db, self.redis, self.relayed = folder, db, redis, relayed
        self.nodes, self.relays = {}, []
        self.secret, self.port = secrets.token_hex(16), free_port()
        self.master_ports = [(free_port(), free_port()) for _ in range(masters)]
        self.env = {"SHOAL_DATA": folder / "data", "SHOAL_SECRET": self.secret, **(env or {})}
        self._master_networks = [threading.Event() for _ in range(masters)]
        self._fronts = [
            [self._through(port, network) for port in ports]
            for ports, network in zip(self.master_ports, self._master_networks, strict=True)
        ]
        super().__init__(f"http://127.0.0.1:{self.port}", secrets.token_hex(16))

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        for node in self.nodes.values():
            if failure:
                print(f"--- {node.name}, exit code {node.popen.poll()}\n{node.log()[-2500:]}")
            node.kill()
        for relay in self.relays:
            relay.close()

    def start(self, slaves=1, replicas=0, crawlers=1, **master_env):
        for _ in self.master_ports:
            self.add("master", **master_env)
        for role, count in (("web", 1), ("slave", slaves), ("crawler", crawlers)):
            for _ in range(count):
                self.add(role)
        for _ in range(replicas):
            self.add("slave", SHOAL_REPLICA="1")
        wait_for(self.healthy, "the layout to start", 240)
        wanted = len(self.nodes)
        self.wait_status(lambda status: status["idle"] and len(status["nodes"]) == wanted)
        return self

    def add(self, role, **env):
        kind = "replica" if env.get("SHOAL_REPLICA") else role
        number = sum(name.startswith(kind) for name in self.nodes)
        network = self._master_networks[number] if role == "master" else threading.Event()
        own = {"SHOAL_PORT": self.port, "SHOAL_TOKEN": self.token} if role == "web" else {}
        if role == "master":
            web_port, node_port = self.master_ports[number]
            own |= {"SHOAL_WEB_PORT": web_port, "SHOAL_NODE_PORT": node_port}
            own["SHOAL_REDIS"] = self._url_through(self.redis, network)
        else:
            ports = [self._through(fronts[role != "web"], network) for fronts in self._fronts]
            own["SHOAL_MASTERS"] = ",".join(f"127.0.0.1:{port}" for port in ports)
        if role in ("master", "slave"):
            own["SHOAL_DB"] = self._url_through(self.db, network)
        name = f"{kind}-{number + 1}"
        node = Node(name, role, self.folder / f"{name}.log", self.env | own | env, network)
        self.nodes[name] = node.start()
        return node

    def named(self, role):
        """Return the nodes that have this role in the status, such as "standby"."""
        return [self.nodes[n["name"]] for n in self.status()["nodes"] if n["role"] == role]

    def logs(self):
        return "".join(node.log() for node in self.nodes.values())

    def _through(self, port, network):
        if not self.relayed:
            return port
        self.relays.append(Relay(port, network))
        return self.relays[-1].port

    def _url_through(self, url, network):
        if not (url and self.relayed):
            return url
        port = urlsplit(url).port
        return url.replace(f":{port}/", f":{self._through(port, network)}/")
