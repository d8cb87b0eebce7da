"""The role commands, set up by hand as on several machines, with TLS on every link."""

import contextlib
import subprocess

from cli.ports import free_port
from tests.support.cluster import SHOAL, Api, run_shoal
from tests.support.corpus import answers, write_pages
from tests.support.needs import need
from tests.support.process import Process
from tests.support.servers import QUICK_MYSQL, MySql, Redis
from tests.support.waiting import wait_for


def certificate(folder, name):
    pem, key = folder / f"{name}.pem", folder / f"{name}.key"
    command = [need("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"]
    command += ["-keyout", key, "-out", pem, "-subj", "/CN=shoal"]
    subprocess.run([*command, "-addext", "subjectAltName=IP:127.0.0.1"], check=True)
    return pem, key


def test_roles_join_over_tls_and_a_slave_brings_its_own_mysql(tmp_path, mysql):
    (pem, key), (other_pem, _) = certificate(tmp_path, "ours"), certificate(tmp_path, "other")
    port, web_port, node_port, redis_port = (free_port() for _ in range(4))
    (tmp_path / "secret").write_text("one secret for all\n")
    with contextlib.ExitStack() as running:

        def node(role, name, *options):
            env = {
                "SHOAL_SECRET_FILE": tmp_path / "secret",
                "SHOAL_MASTERS": f"127.0.0.1:{web_port if role == 'web' else node_port}",
                "SHOAL_TLS_CA": pem,
                "SHOAL_DATA": tmp_path / name,
                "SHOAL_NAME": name,
            }
            process = Process([*SHOAL, role, *options], tmp_path / f"{name}.log", env)
            return running.enter_context(process)

        tls = (f"--ssl-cert={pem}", f"--ssl-key={key}", "--require-secure-transport=ON")
        db = running.enter_context(MySql(tmp_path / "db", (*QUICK_MYSQL, *tls))).url
        tls = ("--tls-port", redis_port, "--tls-cert-file", pem, "--tls-key-file", key)
        running.enter_context(Redis(tmp_path / "redis", (*tls, "--tls-auth-clients", "no")))
        redis = f"rediss://127.0.0.1:{redis_port}?ssl_ca_certs="

        nodes = [
            node("web", "web", "--port", port, "--token", "the token"),
            node("slave", "near", "--db", f"{db}?ssl_ca={pem}"),
            node(
                *("master", "master", "--db", f"{db}?ssl_ca={pem}", "--redis", f"{redis}{pem}"),
                *("--web-port", web_port, "--node-port", node_port),
                *("--tls-cert", pem, "--tls-key", key),
            ),
        ]
        api = Api(f"http://127.0.0.1:{port}", "the token")
        nodes[-1].wait_until(api.healthy, "the cluster to form")
        folder = write_pages(tmp_path / "pages", 40)
        run_shoal("seed", folder, "--wait", "--data", tmp_path / "web")
        expected = answers(api)

        own = mysql.new_url()
        nodes.append(node("slave", "far", "--db", own))
        api.wait_status(lambda status: status["idle"] and len(status["shards"]) == 2)
        assert mysql.query(f"SELECT COUNT(*) FROM {own.rpartition('/')[2]}_shard_2.pages")[0][0]
        assert answers(api) == expected

        stranger = node("crawler", "stranger", "--tls-ca", other_pem)
        for option, url in (("--db", f"{db}?ssl_ca="), ("--redis", redis)):
            arguments = ("--data", tmp_path / "up", "--port", free_port())
            refused = run_shoal("up", *arguments, option, f"{url}{other_pem}", check=False)
            assert refused.returncode == 1 and "certificate" in refused.stderr
        wait_for(lambda: "certificate" in stranger.log(), "the crawler to refuse the master")
        assert "crawler" not in [each["role"] for each in api.status()["nodes"]]

        assert [each.stop() for each in nodes] == [0] * 4
        assert not [each for each in nodes if "one secret" in each.log()]
