"""Weighing a classifier's mistakes. It needs no images."""
