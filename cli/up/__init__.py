"""`shoal up`: every role on one machine, as real processes on real sockets.

`command` checks what it can before anything starts, `supervisor` decides which processes should
run, and `child` makes sure that none of them outlives it.
"""
