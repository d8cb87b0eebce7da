"""Static sites on loopback, served by nginx."""

import os
import socket
from html import escape
from pathlib import Path
from urllib.parse import quote

from bench.support.corpus import html_files, site_root
from cli.ports import free_port
from tests.support.needs import need
from tests.support.process import Process

_LINKS_A_LIST = 500


class Nginx(Process):
    """Serves `root` at `url`. With `html_only`, all that is not a .html file answers 404."""

    def __init__(self, folder, root, html_only=False):
        self.folder, self.port = Path(folder).absolute(), free_port()
        self.url = f"http://127.0.0.1:{self.port}/"
        self.folder.mkdir(parents=True, exist_ok=True)
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        (self.folder / "nginx.conf").write_text(f"""
            daemon off; master_process off; pid nginx.pid; error_log stderr crit;
            {"user root;" if os.getuid() == 0 else ""}
            events {{ worker_connections 1024; }}
            http {{
                types {{ text/html html htm; text/plain txt; application/pdf pdf; text/xml xml; }}
                default_type application/octet-stream;
                log_format short '$status $body_bytes_sent $request_uri';
                access_log access.log short buffer=64k flush=100ms;
                sendfile on; keepalive_requests 1000000;
                {" ".join(f"{kind}_temp_path temp;" for kind in kinds)}
                server {{
                    listen 127.0.0.1:{self.port};
                    root "{Path(root).absolute()}";
                    {'if ($uri !~ "[.]html$") { return 404; }' if html_only else ""}
                }}
            }}""")
        command = [need("nginx"), "-p", self.folder, "-c", "nginx.conf", "-e", "stderr"]
        super().__init__(command, self.folder / "nginx.log")

    def ready(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def requests(self):
        """Return the status, body size and path of each request, up to 0.1 s ago."""
        lines = (self.folder / "access.log").read_text().splitlines()
        return [(int(s), int(size), path) for s, size, path in (x.split(" ", 2) for x in lines)]


def serve_sites(folder, names):
    """Return an `Nginx` with each site under `/NAME/`, and every page reachable from /index.html.

    Some pages have no link from their own site, so lists that ask not to be indexed name them all.
    """
    root = Path(folder, "root")
    root.mkdir(parents=True)
    pages = []
    for name in names:
        (root / name).mkdir()
        source = site_root(name)
        for path in html_files(source):
            # A link for each file, since the packages' links to folders would serve pages twice.
            (root / name / path).parent.mkdir(parents=True, exist_ok=True)
            (root / name / path).symlink_to(source / path)
            (source / path).read_bytes()  # No crawler should be the one that waits for the disk.
            pages.append(f"{name}/{path}")
    starts = range(0, len(pages), _LINKS_A_LIST)
    lists = {f"list{at}.html": pages[at : at + _LINKS_A_LIST] for at in starts}
    for name, targets in {"index.html": list(lists), **lists}.items():
        links = "".join(f'<a href="{escape(quote(target))}"></a>\n' for target in targets)
        (root / name).write_text(f'<!doctype html><meta name="robots" content="noindex">\n{links}')
    return Nginx(folder, root, html_only=True)
