"""SIFT in half its bytes, which is enough to match an image with many others."""

from dataclasses import replace
from functools import cache

import numpy as np

from covaria.descriptors.projections.projection import Projection, shipped_projection
from covaria.features import Features
from covaria.formats.sift_order import SIFT_KINDS, SIFT_LENGTH, swap_convention
from covaria.matching.kernels.compact import compact_rows

_COMPONENTS = 64  # They hold 94% of RootSIFT's variance.
_SCALE = 1 / 3  # takes nearly all centred descriptors of length 512 into the compact ball


def reduced(features: Features, kind: str | None) -> Features:
    """Return a store's SIFT bytes, which are in Lowe's order, as compact principal components.

    Other kinds of descriptor stay as they are.
    """
    values = features.descriptors
    if kind not in SIFT_KINDS or values is None or values.shape[1] != SIFT_LENGTH:
        return features
    rows = compact_rows(_projection(kind)(values))
    rows[~values.any(axis=1)] = 0  # A flat patch still matches nothing.
    return replace(features, descriptors=rows)


@cache
def _projection(kind: str) -> Projection:
    shipped = shipped_projection(kind).first(_COMPONENTS)
    mean, axes = np.atleast_2d(shipped.mean), shipped.matrix.T
    return Projection(swap_convention(mean, kind)[0], _SCALE * swap_convention(axes, kind).T)
