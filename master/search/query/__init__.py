"""From what was typed to steps for the shards: `parse`, `terms` for each clause, and `plan`."""
