"""The master's side of a query. Shards are reached through a `View`, and nothing else is.

`query` weighs what was typed with the `lexicon`'s statistics and turns it into steps, `rounds`
sends those to the shards, `ranking` merges and folds their answers, and `searcher` runs it all.
Start there.
"""

from master.search.lexicon import merge_vocabularies
from master.search.rounds import View
from master.search.searcher import Searcher

__all__ = ["Searcher", "View", "merge_vocabularies"]
