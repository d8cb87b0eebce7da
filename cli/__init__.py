"""The `shoal` command: the role commands, the supervisor behind `shoal up`, and the clients.

Start in `main`, which loads only the command that was named. `roles` prepares a process and
hands it to a node, `up` runs all the roles on one machine, and `commands` uses the HTTP API.
"""
