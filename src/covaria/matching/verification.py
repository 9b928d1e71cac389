"""Which matches agree on one geometry, and whether that is more than chance."""

import logging
import math
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from covaria.arrays import Array
from covaria.matches import Matches, MatchesLike
from covaria.matching.chance import MOST_LOG10_FALSE_ALARMS, descriptor_false_alarms
from covaria.matching.correspondences import Correspondences
from covaria.matching.estimation import Estimate, model_errors
from covaria.matching.fit_options import FitOptions
from covaria.matching.given import Located, given_matches
from covaria.matching.local.support import count_support
from covaria.matching.overlap import Overlays
from covaria.matching.side import Side

_STRAY_SHARE = 0.05  # of the inliers may be wrong matches that lie along their epipolar lines


@dataclass(frozen=True, eq=False, repr=False)
class Verification:
    """The geometry that two images share, if any. It is false if they are unrelated.

    Attributes:
        model: "homography", "affine", "similarity", "fundamental" or "essential".
        matrix: (3, 3), or None if the images are unrelated. The first three models have
            x_b ∼ matrix · x_a, and a fundamental matrix has x_bᵀ · matrix · x_a = 0, in pixels.
            An essential matrix is [t]ₓ · R, which does the same for the rays K⁻¹ · x.
        matches: The k matches that agree with it. Empty if the images are unrelated.
        inliers: Booleans: which of the given matches those are.
        errors: (k,) distances in pixels of `b` from where the model puts each of them.
        local_affines: (k, 2, 3). Each [M | t] has x_b = M · x_a + t near its match.
        log10_false_alarms: log₁₀ of how many models this good random matches would offer.
            Related images are those below −2. It is infinite where no model was found.
        points_a, points_b: (k, 2) each: the places of the matches.
        rotation, translation: For "essential", the (3, 3) R and the unit (3,) t with
            X_b = R · X_a + t in the cameras' coordinates. Otherwise, and if unrelated, None.
    """

    model: str
    matrix: Array | None
    matches: Matches
    inliers: Array
    errors: Array
    local_affines: Array
    log10_false_alarms: float
    points_a: Array = field(kw_only=True)
    points_b: Array = field(kw_only=True)
    rotation: Array | None = field(default=None, kw_only=True)
    translation: Array | None = field(default=None, kw_only=True)

    @property
    def related(self) -> bool:
        """Return whether more matches agree than chance explains."""
        return self.matrix is not None

    def __bool__(self) -> bool:
        return self.related

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._figures()})"

    def _figures(self) -> str:
        if not self.related:
            return f"unrelated, no {self.model} model in {len(self.inliers)} matches"
        count = f"{len(self.matches)} of {len(self.inliers)} matches"
        return f"{self.model}, {count}, median error {np.median(self.errors):.2f} px"


def verify(
    a: Located,
    b: Located,
    matches: MatchesLike | None = None,
    model: str = "homography",
    *,
    threshold: float | None = None,
    seed: int = 0,
    intrinsics: ArrayLike | None = None,
) -> Verification:
    """Fit a model to the matches, and test it against chance.

    Some model fits a few of any matches. So the images count as related only if random matches
    between the same points would rarely agree as well (Moisan and Stival 2004). Matches on a
    caption or a logo that both images bear do not count.

    Args:
        a, b: The `Features` that were matched, or (n, 2) points from any matcher.
        matches: From `match(a, b)`, or (k, 2) row numbers. By default, row i matches row i.
        model: "homography" for a plane or a turning camera, "affine" for a distant plane,
            "similarity" for a turn, a zoom and a shift, "fundamental" for any rigid scene, or
            "essential" for one whose cameras are calibrated.
        threshold: The largest error of an agreeing match, in pixels of `b`. By default 3,
            and from the epipolar line 2 for "fundamental" and 1.25 for "essential".
        seed: For the estimator's sampling. One seed always gives the same result.
        intrinsics: For "essential": the camera matrices (K_a, K_b), or one K for both.

    Returns:
        A `Verification`, which is false if the images are unrelated.

    Example:
        >>> import covaria
        >>> from skimage.data import camera
        >>> a, b = covaria.extract(camera()[:, :400]), covaria.extract(camera()[:, 32:])
        >>> found = covaria.verify(a, b, covaria.match(a, b), "affine")
        >>> round(found.matrix[0, 2])
        -32
    """
    options = FitOptions.checked(model, threshold, seed, intrinsics)
    given = given_matches(a, b, matches)
    candidates = given.correspondences
    overlays = Overlays(Side(given.a), Side(given.b))
    # Without the images' sizes, nothing is known of their frames.
    has_frames = given.a.image_size is not None and given.b.image_size is not None
    if has_frames:
        overlays.find_fixed(candidates)

    support = count_support(candidates.points_a, candidates.points_b, candidates.maps)
    rows = np.lexsort([candidates.distances, -support])
    rows = rows[~overlays.covers(candidates)[rows]]
    fitted, false_alarms = options.fit(candidates[rows]), math.inf
    if fitted is not None:
        false_alarms = descriptor_false_alarms(options, fitted.matrix, candidates[rows])
    if fitted is None or false_alarms >= MOST_LOG10_FALSE_ALARMS:
        return verification(options, None, candidates, given.matches, false_alarms)
    errors = np.full(len(candidates), np.inf)
    errors[rows] = fitted.errors
    fitted = fitted._replace(errors=errors, inliers=errors <= options.threshold)
    return verification(options, fitted, candidates, given.matches, false_alarms)


def verification(
    options: FitOptions,
    fitted: Estimate | None,
    candidates: Correspondences,
    matches: Matches,
    log10_false_alarms: float,
) -> Verification:
    """The result for a model that was accepted, or for None. `matches` are the candidates' rows."""
    inliers = np.zeros(len(candidates), bool) if fitted is None else fitted.inliers
    kept = candidates[inliers]
    unrelated = Verification(
        model=options.model,
        matrix=None,
        matches=matches[inliers],
        inliers=inliers,
        errors=np.empty(0),
        local_affines=kept.local_affines,
        log10_false_alarms=log10_false_alarms,
        points_a=kept.points_a.copy(),
        points_b=kept.points_b,
    )
    if fitted is None:
        return unrelated
    matrix = fitted.matrix
    if fitted.rotation is not None and fitted.translation is not None:
        matrix = np.cross(np.eye(3), fitted.translation) @ fitted.rotation
        if not _shows_parallax(options, fitted.rotation, kept):
            logging.getLogger("covaria").warning(
                "The camera seems only to have turned, so the translation's direction is arbitrary."
            )
    return replace(
        unrelated,
        matrix=matrix,
        errors=fitted.errors[inliers],
        rotation=fitted.rotation,
        translation=fitted.translation,
    )


def _shows_parallax(options: FitOptions, rotation: Array, matches: Correspondences) -> bool:
    """Whether some matches lie off the places where the turn alone, K_b R K_a⁻¹, puts them."""
    assert options.intrinsics is not None
    camera_a, camera_b = options.intrinsics
    turn = camera_b @ rotation @ np.linalg.inv(camera_a)
    parallax = model_errors("homography", turn, matches.points_a, matches.points_b)
    return bool(np.mean(parallax > 2 * options.threshold) > _STRAY_SHARE)
