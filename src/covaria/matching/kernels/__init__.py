"""The exact nearest-neighbour search."""
