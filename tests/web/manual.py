"""The small site and folder that the web tests search."""

import random

from tests.support.site import Reply, page

READ_KEY = "a-key-that-only-reads"
FILLER = "<p>" + "Nothing of note happens in this paragraph, which takes up room. " * 12 + "</p>"


def write_manual():
    choose = random.Random(1)
    syllables = [first + second for first in "bdgklmnprst" for second in "aeiou"]

    def prose():
        return " ".join("".join(choose.sample(syllables, 3)) for _ in range(40))

    mirrored = page("Mirrored handbook", "Lighthouse keeping. " + prose())
    routes = {
        "/quotas.html": (
            '<!doctype html><html lang="en"><title>Storage guide</title><h1>Storage guide</h1>'
            f'{FILLER * 12}<h2 id="limits">Disk quotas</h2><p>Each volume has a quota. '
            f"Open the <b>fire</b>wall for R&amp;D.</p>{FILLER * 12}"
        ),
        "/backup.html": (
            '<!doctype html><html lang="zh"><title>备份指南</title><h1>备份指南</h1>'
            "<p>数据库备份完成后重启服务。harbour 😀 备份文件保存七天。</p>"
        ),
        "/v1/handbook.html": mirrored,
        "/v2/handbook.html": mirrored,
        "/tides.txt": Reply(
            b"Tides <b>of</b> the harbour\n", headers={"Content-Type": "text/plain"}
        ),
        **{f"/berth{n}.html": page(f"Berth {n}", f"A harbour berth. {prose()}") for n in range(23)},
    }
    links = dict.fromkeys([*routes, "/gone.html"], "more") | {"/quotas.html": "capacity planning"}
    return routes | {"/": page("Welcome", "The front door.", links)}


def write_folder(folder):
    (folder / "deep").mkdir(parents=True)
    (folder / "start.html").write_text(
        page("Field notes", "Sightings of the albatross.", {"deep/海鸟 list.html#end": "the list"})
    )
    (folder / "deep" / "海鸟 list.html").write_text(
        '<meta charset="gbk"><title>海鸟</title><p>信天翁</p><h2 id="end">Petrels</h2>'
        '<a href="../start.html">back</a>',
        encoding="gbk",
    )
    return folder


def first_id(api, query):
    return api.search(query)["hits"][0]["id"]
