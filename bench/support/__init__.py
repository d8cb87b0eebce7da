"""What the benchmarks share: the corpus, the servers, the load generator and the tables."""
