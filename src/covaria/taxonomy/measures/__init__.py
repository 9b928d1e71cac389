"""Measures of how alike two images look."""
