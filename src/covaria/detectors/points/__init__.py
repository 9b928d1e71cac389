"""Detectors of corners and junctions at one scale."""
