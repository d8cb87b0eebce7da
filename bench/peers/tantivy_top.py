"""Time tantivy's top 10. Reads documents and queries as `bench.kernels` writes them."""

import json
import sys
import time
from pathlib import Path

import tantivy

BOOSTS = {"title": 3.0, "headings": 1.0, "terms": 2.8, "body": 1.0}

folder, rounds = Path(sys.argv[1]), int(sys.argv[2])
schema = tantivy.SchemaBuilder()
for name in BOOSTS:
    schema.add_text_field(name, tokenizer_name="en_stem")
(folder / "tantivy").mkdir()
index = tantivy.Index(schema.build(), str(folder / "tantivy"))
writer = index.writer(heap_size=2_000_000_000, num_threads=1)  # Room for a single segment.
with (folder / "documents").open(encoding="utf-8") as lines:
    for line in lines:
        values = line.rstrip("\n").split("\t")
        writer.add_document(tantivy.Document(**dict(zip(BOOSTS, values, strict=True))))
writer.commit()
writer.wait_merging_threads()
index.reload()
searcher = index.searcher()

groups = {}
for line in (folder / "queries").read_text("utf-8").splitlines():
    group, text = line.split("\t")
    groups.setdefault(group, []).append(index.parse_query(text, list(BOOSTS), BOOSTS))
for group, queries in groups.items():
    times = []
    for _ in range(rounds):
        started = time.process_time()
        for query in queries:
            searcher.search(query, 10, count=False)
        times.append(time.process_time() - started)
    print(json.dumps([group, min(times) / len(queries)]))
