"""Fetching from sites. It needs a process that gevent has patched.

`lease` works through the URLs that the master lends, `visit` turns one of them into an outcome
or a job for the extraction pool, and `client` is the only module that opens connections.
"""
