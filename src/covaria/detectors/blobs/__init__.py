"""Detectors that search the scale space."""
