"""The master routes pages to shards and queries to their copies, and runs the crawl.

`node` starts it and `handlers` answers other nodes. `cluster` knows the shards and who serves them,
`crawl` the sources and their URLs, `links` the link graph, and `search` what a query means.
All that must outlast it is in the `catalog`.
"""
