"""The table of matches that the steps of two-image matching hand on."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from covaria.arrays import Array
from covaria.features import Features, determinants
from covaria.matches import Matches
from covaria.matching.local.maps import as_frames, mapped_offsets, maps_between

NO_ROW = -1

# How far a detected centre lies from the truth: a fixed part in pixels, and a share of the radius.
_CENTRE_ERROR = 0.5
_CENTRE_ERROR_PER_RADIUS = 0.04


@dataclass(frozen=True, eq=False)
class Correspondences:
    """n matches, the most trusted first, in the pixels of the original images.

    Attributes:
        regions_a, regions_b: (n, 2, 3) frames as they were found. One of `b` may mirror.
        rows: (n, 2) their rows in the first pass's features, or `NO_ROW`.
        distances: (n,) between the first pass's descriptors, or NaN.
        points_b: (n, 2) where the centre of the region in `a` lies in `b`.
        maps: (n, 2, 2) the local affine maps from `a` to `b`.
        variances: (n,) of `points_b`, in pixels².
        is_distinctive: (n,) whether the descriptors pass the ratio test in both directions.
        is_firm: (n,) whether the edges around the match correlate in one clear peak.
        is_refined: (n,) whether `points_b` and `maps` come from aligning the pixels.
    """

    regions_a: Array
    regions_b: Array
    rows: Array
    distances: Array
    points_b: Array
    maps: Array
    variances: Array
    is_distinctive: Array
    is_firm: Array
    is_refined: Array

    @classmethod
    def of_regions(cls, regions_a: Array, regions_b: Array, **known: Array) -> Self:
        """The matches between rows of frames. `known` gives fields other than their defaults."""
        count = len(regions_a)
        radii = np.sqrt(np.abs(determinants(regions_b)))
        defaults = {
            "rows": np.full((count, 2), NO_ROW),
            "distances": np.full(count, np.nan, np.float32),
            "points_b": regions_b[:, :, 2],
            "maps": maps_between(regions_a, regions_b),
            "variances": (_CENTRE_ERROR + _CENTRE_ERROR_PER_RADIUS * radii) ** 2,
            "is_distinctive": np.zeros(count, bool),
            "is_firm": np.zeros(count, bool),
            "is_refined": np.zeros(count, bool),
        }
        return cls(regions_a, regions_b, **defaults | known)

    @classmethod
    def of_matches(cls, a: Features, b: Features, matches: Matches, **known: Array) -> Self:
        """The matches between two sets of features."""
        rows_a, rows_b = matches.pairs.T
        given = {"rows": matches.pairs, "distances": matches.distances}
        return cls.of_regions(a.frames.take(rows_a, 0), b.frames.take(rows_b, 0), **given | known)

    @classmethod
    def none(cls) -> Self:
        """No matches."""
        return cls.of_regions(np.empty((0, 2, 3)), np.empty((0, 2, 3)))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The matches of all the parts, end to end."""
        names = (field.name for field in fields(cls))
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))

    @property
    def points_a(self) -> Array:
        """(n, 2): the centres of the regions in `a`."""
        return self.regions_a[:, :, 2]

    @property
    def local_affines(self) -> Array:
        """(n, 2, 3): each map as [M | t], which takes `points_a` to `points_b`."""
        return as_frames(self.maps, self.points_b - mapped_offsets(self.maps, self.points_a))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Array | slice) -> Self:
        rows = np.arange(len(self))[index]
        return type(self)(*(column.take(rows, axis=0) for column in vars(self).values()))
