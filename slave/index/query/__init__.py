"""Kernels that answer one query on all of a snapshot's segments.

`find` is round one: `match` chooses pages, `rank` keeps the best, and `bonus` reads their
positions. `passages` and `snippets` are round two. All of them reach postings through `lists`.
"""
