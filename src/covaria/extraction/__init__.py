"""From an image and the names of methods to its features."""
