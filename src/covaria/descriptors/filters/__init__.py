"""Descriptors made of filter responses and moments."""
