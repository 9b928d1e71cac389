"""What the benchmarks run on: the data folder, and what is generated from it."""
