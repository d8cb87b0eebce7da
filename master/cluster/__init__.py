"""Shards, and the slaves that serve them.

`shardmap` says which shard owns which slots, and `members` which slaves hold a copy of it.
`placement` plans who should, and `steward` carries that out. `shards` is the way to write and
read pages, `view` the way to query them, and `mover` evens the slots out.
"""
