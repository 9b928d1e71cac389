"""The figures that sum up many pairs, and their bootstrap intervals."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from covaria.arrays import Array

AUC_LIMITS = (1, 5, 10, 20)
"""In degrees."""

FEWEST_PAIRS = 10
"""Resampling fewer pairs than this understates their noise."""

_RESAMPLES = 1000
_PERCENTILES = (2.5, 97.5)


class Interval(NamedTuple):
    """A figure, and the ends of its 95% interval. All are NaN where it does not apply."""

    value: float
    low: float
    high: float

    def __repr__(self) -> str:
        return f"{self.value:.3g} ({self.low:.3g} to {self.high:.3g})"


class Figure(NamedTuple):
    """How one column of the rows becomes one number."""

    column: str
    reduce: Callable[..., Array]

    def of(self, samples: Array) -> Array:
        """Return the figure of each row of samples. NaN stands for a pair without the column."""
        known = np.ma.masked_invalid(samples)
        return np.ma.filled(self.reduce(known, axis=1), np.nan)


def _pose_auc(limit: float, errors: Array, axis: int) -> Array:
    """The area under the share of pairs within x degrees, for x up to the limit, over the limit.

    A pair with error e is within x from x = e on, so it adds exactly max(0, 1 − e / limit).
    """
    return np.ma.maximum(1 - errors / limit, 0).mean(axis=axis)


FIGURES = {
    **{f"pose_auc_{at}": Figure("pose_error", partial(_pose_auc, at)) for at in AUC_LIMITS},
    "right_matches": Figure("right_matches", np.ma.mean),
    "epipolar_distance": Figure("epipolar_distance", np.ma.median),
    "matches": Figure("matches", np.ma.mean),
    "solved": Figure("solved", np.ma.sum),
    "wrong": Figure("wrong", np.ma.sum),
    "seconds": Figure("seconds", np.ma.mean),
}


def resamples(datasets: Sequence[str]) -> Array:
    """Return rows of pair numbers: first the pairs as they are, then each bootstrap sample.

    Pairs are drawn with replacement within their own data set, and small sets count as one. The
    draws depend on nothing else, so all methods get the same ones.
    """
    random, sizes = np.random.default_rng(0), Counter(datasets)
    names = np.array([name if sizes[name] >= FEWEST_PAIRS else "" for name in datasets])
    drawn = np.tile(np.arange(len(names)), (1 + _RESAMPLES, 1))
    for name in dict.fromkeys(names):
        members = np.flatnonzero(names == name)
        drawn[1:, members] = random.choice(members, (_RESAMPLES, len(members)))
    return drawn


def interval_of(values: Array) -> Interval:
    """Return the first value, with the percentiles of the others."""
    if math.isnan(values[0]):
        return Interval(math.nan, math.nan, math.nan)
    low, high = np.nanpercentile(values[1:], _PERCENTILES)
    return Interval(float(values[0]), float(low), float(high))
