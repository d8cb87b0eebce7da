"""A slave serves shards: their pages in SQL, and their index in memory.

`node` answers the master. `copy` keeps a shard's index in step with its database, `writer`
changes that database, and `repository` is its layout. `index` does the searching. Which slots
a shard owns, and which slave writes it, is for the master to say.
"""
