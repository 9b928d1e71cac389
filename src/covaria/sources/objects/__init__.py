"""Sources that are Python objects: arrays, data frames and data sets."""
