"""What the roles share: messages and framing, URL identity, text analysis, SQL and settings.

Nothing here imports a role. Start with `messages`, which lists all that crosses the wire.
"""
