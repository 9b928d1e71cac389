"""The published ways to score one pair of images."""
