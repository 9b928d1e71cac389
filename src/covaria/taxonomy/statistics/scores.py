"""How well similarities within a class, or a category, stand apart from those between them."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import squareform

from covaria.arrays import Array
from covaria.taxonomy.statistics.profiles import chunks


@dataclass(frozen=True, repr=False)
class Separation:
    """Intra against Inter. A figure that the data does not define is NaN.

    Attributes:
        intra: The mean similarity within.
        inter: The mean similarity between.
        score: Hemery's (intra − inter) / √((σ_intra + σ_inter) / 2). It is not free of scale.
        auc: The chance that a similarity within exceeds one between. 0.5 is chance.
        p_value: The chance of so clear a separation if the labels meant nothing.
        shuffled_score: Under the paper's protocol, the mean score with shuffled image labels.
    """

    intra: float = np.nan
    inter: float = np.nan
    score: float = np.nan
    auc: float = np.nan
    p_value: float = np.nan
    shuffled_score: float = np.nan

    def __repr__(self) -> str:
        defined = {name: value for name, value in vars(self).items() if not np.isnan(value)}
        return f"Separation({', '.join(f'{name}={value:.3g}' for name, value in defined.items())})"


def separation(intra: Array, inter: Array) -> Separation:
    """The means, score and AUC of two sets of similarities."""
    if not (intra.size and inter.size):
        return Separation()
    spread = np.sqrt((intra.std() + inter.std()) / 2)
    score = (intra.mean() - inter.mean()) / spread if spread else np.nan
    return Separation(float(intra.mean()), float(inter.mean()), float(score), auc(intra, inter))


def object_separation(means: Array) -> Separation:
    """The diagonal of S_o against the rest."""
    return separation(np.diagonal(means), upper(means))


def auc(high: Array, low: Array) -> float:
    """The chance that a value of `high` exceeds one of `low`. A tie counts half."""
    return float(_below(np.sort(low), np.sort(high)).mean() / len(low))


def ranks(values: Array) -> Array:
    """How many of the values lie below each, with equal ones counting half."""
    _, positions, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[positions]


def upper(matrix: Array) -> Array:
    """The entries above the diagonal, row by row."""
    return squareform(matrix, "tovector", checks=False)


def mean_of_pairs(matrix: Array) -> float:
    """The mean of the entries off the diagonal."""
    total = matrix.sum(axis=1).sum(dtype=float) - matrix.trace(dtype=float)
    return float(total / (matrix.size - len(matrix)))


def nearest_others(matrix: Array, count: int) -> Array:
    """(C, at most `count`): for each row, the other columns with the highest values, in order."""
    nearest = np.empty((len(matrix), min(count, len(matrix) - 1)), np.intp)
    for part in chunks(len(matrix), len(matrix)):
        values = matrix[part].astype(float)
        rows = np.arange(len(values))
        values[rows, part.start + rows] = -np.inf
        for rank in range(nearest.shape[1]):
            nearest[part, rank] = values.argmax(axis=1)
            values[rows, nearest[part, rank]] = -np.inf
    return nearest


def _below(ascending: Array, values: Array) -> Array:
    return (ascending.searchsorted(values, "left") + ascending.searchsorted(values, "right")) / 2
