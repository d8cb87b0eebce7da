"""Extraction in child processes, each with a limit on time and memory.

A small page can keep a parser busy for minutes, and nothing but the end of its process stops
it. `workers` is the parent's side, `child` the other, and `outcomes` the work itself.
"""
