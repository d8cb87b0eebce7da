"""What tests and benchmarks share: real clusters, real servers and small sites, all on loopback."""
