"""Link analysis: PageRank and anchor text over the whole graph, and the cluster's word counts.

`analyst` decides when to run and carries the data; `job` is the process that it starts, and
`graph` the arithmetic. Only the job loads SciPy or holds the graph.
"""
