"""The client commands, which reach a cluster through its HTTP API.

`shoal --help` loads every module here, so whatever is slow to import is imported where it is used.
"""
