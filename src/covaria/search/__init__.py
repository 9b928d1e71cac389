"""Image search: visual words, an inverted file, and verification by the affine frames."""
