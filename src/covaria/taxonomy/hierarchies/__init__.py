"""The forms in which hierarchies of classes are written, and common ancestors within them."""
