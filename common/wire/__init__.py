"""Connections between nodes.

`frames` is the byte format, `peer` runs many calls over one connection, `handshake` proves the
cluster secret, and `client` finds the active master. `common.messages` says what is carried.
"""
