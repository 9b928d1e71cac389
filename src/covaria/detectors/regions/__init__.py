"""Detectors that outline regions by their grey levels or edges."""
