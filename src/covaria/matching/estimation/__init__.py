"""Robust estimation of the geometry that two views share."""

from covaria.matching.estimation.estimator import Estimate, estimate, model_errors

__all__ = ["Estimate", "estimate", "model_errors"]
