"""Classes that are folders: which are splits, categories, masks or strays."""
