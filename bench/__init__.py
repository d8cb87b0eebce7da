"""Benchmarks: Shoal beside its peers, in one run on one machine. Start with `bench/run --help`."""
