"""Move each match to where its pixels agree best."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from covaria.arrays import Array
from covaria.imaging.reading import ImageLike
from covaria.imaging.scene import Scene
from covaria.matches import MatchesLike
from covaria.matching.correspondences import Correspondences
from covaria.matching.given import Located, given_matches
from covaria.matching.local.alignment import ALIGNED, align_windows
from covaria.matching.local.maps import as_frames, maps_between, sampling_steps
from covaria.matching.side import Side
from covaria.runtime.tasks import map_tasks

_LEAST_CORRELATION = 0.8
# A window of single pixels is the most exact. A blurred or noisy image needs a wider one.
_STEPS = 1.0, 2.5
_LEAST_VARIANCE = 0.05**2  # in pixels²: what lenses and cameras add to any point
_MATCHES_A_TASK = 1024


@dataclass(frozen=True, eq=False, repr=False)
class Refinement:
    """Matches after refinement, in the order in which they were given.

    Attributes:
        points_a: (k, 2), unchanged.
        points_b: (k, 2): where each point of `a` lies in `b`.
        local_affines: (k, 2, 3). Each [M | t] has x_b = M · x_a + t near its match.
        refined: (k,) booleans: where the pixels came to agree. Other matches stay as given.
        variances: (k,) estimated squared errors of `points_b`. Their inverses serve as weights.
    """

    points_a: Array
    points_b: Array
    local_affines: Array
    refined: Array
    variances: Array

    def __len__(self) -> int:
        return len(self.refined)

    def __repr__(self) -> str:
        return f"Refinement({self.refined.sum()} of {len(self)} matches refined)"


def refine_matches(
    image_a: ImageLike | Scene,
    a: Located,
    image_b: ImageLike | Scene,
    b: Located,
    matches: MatchesLike | None = None,
    *,
    local_affines: ArrayLike | None = None,
) -> Refinement:
    """Find to a fraction of a pixel where each matched point of `a` lies in `b`.

    A window of 14 × 14 pixels is aligned by Lucas–Kanade, with an affine warp, a gain and an
    offset. It finds a point that is up to about 3 pixels away.

    Args:
        image_a, image_b: Paths, Pillow images, arrays or `Scene`s.
        a, b: `Features`, or (n, 2) points from any matcher.
        matches: `Matches`, or (k, 2) row numbers. By default, row i matches row i.
        local_affines: (k, 2, 2) or (k, 2, 3) maps to start from. By default they come from the
            frames of `Features`, and for points from the places of the neighbouring matches.

    Returns:
        A `Refinement` with one row for each match.

    Example:
        >>> import covaria
        >>> from skimage.data import camera
        >>> left, right = camera()[:, :400], camera()[:, 30:]
        >>> found = covaria.refine_matches(left, [[280, 251]], right, [[251.2, 250.1]])
        >>> found.points_b.round(1).tolist()
        [[250.0, 251.0]]
    """
    features_a, features_b, _, given = given_matches(a, b, matches, local_affines)
    side_a = Side(features_a, Scene.of(image_a))
    side_b = Side(features_b, Scene.of(image_b))
    moved = refine(side_a, side_b, given)
    return Refinement(
        points_a=moved.points_a,
        points_b=moved.points_b,
        local_affines=moved.local_affines,
        refined=moved.is_refined,
        variances=moved.variances,
    )


def refine(a: Side, b: Side, matches: Correspondences) -> Correspondences:
    """The matches, with better points, maps and variances where their pixels come to agree."""
    points, maps, variances = matches.points_b.copy(), matches.maps.copy(), matches.variances.copy()
    is_refined = np.zeros(len(matches), bool)
    is_inside = a.admits(matches.points_a) & b.admits(matches.points_b)
    windows = a.fine_step * sampling_steps(matches.maps * (a.fine_step / b.fine_step))
    for step in _STEPS:
        rows = np.flatnonzero(is_inside & ~is_refined)
        frames_a = as_frames(step * windows[rows], matches.points_a[rows])
        frames_b = as_frames(maps[rows] @ frames_a[:, :, :2], points[rows])
        aligned = _aligned(a, b, frames_a, frames_b)
        frames_b = b.in_original(aligned["frame"])
        new_variances = (aligned["variance"] + _LEAST_VARIANCE) * b.fine_step**2
        is_better = np.abs(aligned["correlation"]) >= _LEAST_CORRELATION
        is_better &= (new_variances < variances[rows]) & b.admits(frames_b[:, :, 2])

        rows = rows[is_better]
        points[rows] = frames_b[is_better, :, 2]
        maps[rows] = maps_between(frames_a[is_better], frames_b[is_better])
        variances[rows] = new_variances[is_better]
        is_refined[rows] = True
    return replace(matches, points_b=points, maps=maps, variances=variances, is_refined=is_refined)


def _aligned(a: Side, b: Side, frames_a: Array, frames_b: Array) -> Array:
    """`align_windows` on the image's threads. Neighbours go together, to share cached pixels."""
    spaces = a.pixels.scale_space, b.pixels.scale_space
    frames_a, frames_b = a.in_scene(frames_a), b.in_scene(frames_b)
    order = np.argsort(frames_a[:, 1, 2])
    runs = np.array_split(order, len(order) // _MATCHES_A_TASK + 1)
    aligned = np.empty(len(order), ALIGNED)
    results = map_tasks(
        lambda rows: align_windows(*spaces, frames_a[rows], frames_b[rows]), runs, a.pixels.workers
    )
    aligned[order] = np.concatenate(list(results))
    return aligned
