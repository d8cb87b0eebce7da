"""The master's side of a query. Shards are reached through a `View`, and nothing else is.

`parse` reads what was typed, `terms` and `plan` weigh it with the `lexicon`'s statistics and
turn it into steps for the shards, `ranking` merges and folds their answers, and `searcher`
runs it all. Start there.
"""

from master.search.lexicon import merge_vocabularies
from master.search.rounds import View
from master.search.searcher import Searcher

__all__ = ["Searcher", "View", "merge_vocabularies"]
