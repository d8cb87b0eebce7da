"""Text analysis: how pages and queries become the same index keys.

`scan` finds tokens, `words` folds, stems and splits each one, and `keys` names the results.
Nothing here imports Numba. A slave compiles the same functions that the master runs as they are.
"""

# Raise it with any change that gives a text other keys or positions: shards then reindex.
ANALYSIS_VERSION = 2
