"""Connections between nodes.

`frames` is the byte format, `stream` moves frames over a socket, `peer` runs many `calls` over
one, `handshake` proves the cluster secret, and `client` finds the active master.
`common.messages` says what is carried.
"""
