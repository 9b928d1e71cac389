"""The log-polar grid of GLOH and shape context: a central disc and two rings of sectors."""

from numbers import Real

import numpy as np

from covaria.arrays import Array
from covaria.descriptors.histograms.pooling import triangles
from covaria.descriptors.normalised import DISC, DISTANCE, RADIUS, WINDOW, X, Y
from covaria.errors import require

type Radii = tuple[float, float, float]


def checked_radii(radii: Radii) -> Radii:
    """The radii as a tuple, once they are known to rise within the patch."""
    three = np.shape(radii) == (3,) and all(isinstance(radius, Real) for radius in radii)
    require(
        three and 0 < radii[0] < radii[1] < radii[2] <= RADIUS,
        f"radii must be three rising numbers above 0 and up to {RADIUS}, not {radii!r}",
    )
    return float(radii[0]), float(radii[1]), float(radii[2])


def log_polar_cells(radii: Radii, sectors: int) -> Array:
    """(1 + 2 · sectors, 41, 41) weights: the disc, the inner ring, the outer ring.

    Votes are shared linearly between the centre, the circle midway between the first two radii,
    and the third radius, beyond which the outer ring takes them all. Sector k is centred
    k / sectors of a turn from the x axis, towards the y axis.
    """
    disc, inner, outer = radii
    rings = triangles(DISTANCE, np.array([0, (disc + inner) / 2, outer])) * WINDOW * DISC
    wedges = triangles(np.arctan2(Y, X) / (2 * np.pi), np.arange(sectors) / sectors, period=1)
    return np.concatenate([rings[:1], rings[1] * wedges, rings[2] * wedges])
