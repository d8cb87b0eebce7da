"""Write this version's data folder and backup: `python -m tests.stored.make VERSION`.

Run it for each release that changes a stored format. Never replace an earlier version's files.
"""

import sys
import tempfile
import zipfile
from pathlib import Path

from tests.support.cluster import Cluster
from tests.support.site import Reply, Site, page

HERE = Path(__file__).parent
SECRET = {"SHOAL_SECRET": "the secret of the stored test data"}
TUNING = {"synonyms": [["beacon", "lighthouse"]], "pins": {}, "dictionary": ["海港灯塔"]}
ROUTES = {
    "/": page("Harbour", "Welcome", {"/old": "keeper's handbook", "/zh": "中文", "/gone": "gone"}),
    "/old": Reply(status=301, headers={"Location": "/light"}),
    "/light": "<title>Lighthouse</title><p>A tower.<h2 id=lamp>The lamp</h2><p>It burns paraffin.",
    "/zh": page("海港", "灯塔为船只指引方向"),
    "/gone": page("Withdrawn", "barnacle"),
}


def make(version):
    with tempfile.TemporaryDirectory() as folder, Site(ROUTES) as site:
        with Cluster(folder, 2, env=SECRET) as cluster:
            source = {"url": site.url, "recrawl_hours": 0, "auth": "keeper:example"}
            cluster.post("/api/sources", source).raise_for_status()
            cluster.wait_idle()
            cluster.cli("remove", f"{site.url}gone")
            cluster.request("PUT", "/api/tuning", json=TUNING).raise_for_status()
            cluster.wait_idle()
            cluster.cli("backup", HERE / f"{version}.backup")
        with zipfile.ZipFile(HERE / f"{version}.zip", "x", zipfile.ZIP_DEFLATED) as archive:
            for path in sorted(cluster.data.iterdir()):
                if ".sqlite" in path.name or path.name == "up.json":
                    archive.write(path, path.name)


if __name__ == "__main__":
    make(sys.argv[1])
