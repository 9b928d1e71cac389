"""Covaria's own benchmarks. `python -m benchmarks --help` lists them."""
