"""Descriptors that pool votes into histograms."""
