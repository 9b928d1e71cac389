"""Hemery's comparison of descriptors."""
