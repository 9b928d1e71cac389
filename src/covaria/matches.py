"""`Matches`: which rows of two sets of features belong together."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from covaria.arrays import Array
from covaria.errors import require


@dataclass(frozen=True, eq=False, repr=False)
class Matches:
    """Matches between two sets, in the order of the first.

    Indexing selects matches as NumPy selects rows. A loop gives each match's two row numbers.

    Attributes:
        pairs: (k, 2) row numbers: in the first set, and in the second.
        distances: (k,) Euclidean distances in the descriptors' own units, or for binary
            descriptors the number of bits that differ. NaN where only the pairs were given.
    """

    pairs: Array
    distances: Array

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, index: int | slice | ArrayLike) -> Self:
        """Return the selected matches. One integer gives `Matches` of length 1."""
        rows = np.atleast_1d(np.arange(len(self))[index])  # type: ignore[index]
        return type(self)(self.pairs[rows], self.distances[rows])

    def __iter__(self) -> Iterator[tuple[int, int]]:
        return ((row_a, row_b) for row_a, row_b in self.pairs.tolist())

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.pairs, dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        known = self.distances[np.isfinite(self.distances)]
        median = f", median distance {np.median(known):.4g}" if len(known) else ""
        return f"Matches({len(self)} pairs{median})"


type MatchesLike = Matches | ArrayLike
"""`Matches`, or a (k, 2) array of row numbers from any matcher."""


def as_matches(matches: MatchesLike, count_a: int, count_b: int) -> Matches:
    """Return `Matches` that are checked to lie within sets of `count_a` and `count_b` rows."""
    if not isinstance(matches, Matches):
        pairs = np.asarray(matches)
        if pairs.ndim == 1 and len(pairs) % 2 == 0:  # one pair, or several end to end
            pairs = pairs.reshape(-1, 2)
        if pairs.size == 0:
            pairs = np.empty((0, 2), np.intp)
        require(pairs.shape[1:] == (2,), f"matches must be (k, 2) row numbers, not {pairs.shape}")
        require(pairs.dtype.kind in "iu", f"matches must be whole row numbers, not {pairs.dtype}")
        matches = Matches(pairs.astype(np.intp), np.full(len(pairs), np.nan, np.float32))
    within = (matches.pairs >= 0) & (matches.pairs < (count_a, count_b))
    require(within.all(), "the matches do not belong to these features")
    return matches
