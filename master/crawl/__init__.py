"""Sources and their URLs: what to fetch next, and what came of it.

`ledger` is the truth, in SQL, and `frontier` a queue that is rebuilt from it. `dispatch` leases
URLs to crawlers, `intake` records outcomes, and `rounds` ends a crawl and starts the next.
`policy`, `hosts` and `traps` decide, and touch nothing. `orders` and `why` serve the operator.
"""
